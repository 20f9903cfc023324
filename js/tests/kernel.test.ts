import type { AnyModel } from "@anywidget/types";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { KernelSource } from "../src/source/kernel";
import { bindTraits } from "../src/store/traits";

interface Sent {
  requests?: Array<{ id: string }>;
  poll?: string;
}

function fakeModel() {
  const listeners = new Map<string, (message?: unknown) => void>();
  const values = new Map<string, unknown>();
  const [sent, saved] = [[] as Sent[], [] as unknown[]];
  const model = {
    on: (event: string, listener: () => void) => listeners.set(event, listener),
    off: () => {},
    get: (name: string) => values.get(name),
    set(name: string, value: unknown) {
      values.set(name, value);
      listeners.get(`change:${name}`)?.();
    },
    save_changes: () => saved.push(Object.fromEntries(values)),
    send: (message: Sent) => sent.push(message),
  };
  const say = (message: unknown) => listeners.get("msg:custom")?.(message);
  return { model: model as unknown as AnyModel, sent, saved, say };
}

function connect() {
  const fake = fakeModel();
  const source = new KernelSource(fake.model, { classList: { contains: () => false } } as unknown as HTMLElement);
  return { ...fake, source };
}

beforeEach(() => {
  vi.useFakeTimers();
  vi.stubGlobal(
    "MutationObserver",
    class {
      observe() {}
    },
  );
});
afterEach(() => vi.useRealTimers());

test("a slow reply is polled for, and polling ends with the work", async () => {
  const { source, sent, say } = connect();
  const reply = source.request("last_run", {});
  await vi.advanceTimersByTimeAsync(0);
  const id = sent[0]?.requests?.[0]?.id;
  say({ replies: [], next_poll_ms: 10 });
  await vi.advanceTimersByTimeAsync(10);
  say({ replies: [], poll: sent[1]?.poll, working: [id], next_poll_ms: 0 });
  say({ replies: [{ id, reply: "late" }], poll: sent[2]?.poll, working: [], next_poll_ms: null });
  expect(await reply).toBe("late");
  await vi.advanceTimersByTimeAsync(60_000);
  expect(sent.map((message) => "poll" in message)).toEqual([false, true, true]);
});

test("once all is answered, the kernel alone says when to poll", async () => {
  const { source, sent, say } = connect();
  source.request("last_run", {});
  await vi.advanceTimersByTimeAsync(0);
  say({ replies: [{ id: sent[0]?.requests?.[0]?.id, reply: "running" }], next_poll_ms: 2000 });
  await vi.advanceTimersByTimeAsync(1999);
  expect(sent).toHaveLength(1);
  await vi.advanceTimersByTimeAsync(1);
  expect(sent[1]).toHaveProperty("poll");
});

test("a request is sent again when it, its reply or even the poll for it is lost", async () => {
  const { source, sent, say } = connect();
  const reply = source.request("last_run", {});
  await vi.advanceTimersByTimeAsync(2500);
  expect(sent.map((message) => "poll" in message)).toEqual([false, true, true]);
  say({ replies: [], poll: sent[2]?.poll, working: [], next_poll_ms: null });
  await vi.advanceTimersByTimeAsync(0);
  expect(sent[3]).toEqual(sent[0]);
  say({ replies: [{ id: sent[0]?.requests?.[0]?.id, reply: "found" }], next_poll_ms: null });
  expect(await reply).toBe("found");
  expect(source.kernel.value).toBe("live");
});

test("a kernel that is busy for an hour gets few polls", async () => {
  const { source, sent } = connect();
  source.request("last_run", {});
  await vi.advanceTimersByTimeAsync(3_600_000);
  expect(source.kernel.value).toBe("busy");
  expect(sent.length).toBeLessThan(16);
});

test("the echo of one selection does not undo the next", async () => {
  const { model, saved } = fakeModel();
  const { selected } = bindTraits(model, new AbortController().signal, () => true);
  selected.value = "first";
  await vi.advanceTimersByTimeAsync(0);
  selected.value = "second";
  model.set("selected", "first");
  expect(selected.value).toBe("second");
  await vi.advanceTimersByTimeAsync(0);
  expect(saved).toEqual([{ selected: "first" }, { selected: "second" }]);
  model.set("selected", "from Python");
  expect(selected.value).toBe("from Python");
});
