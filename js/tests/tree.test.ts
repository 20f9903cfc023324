import { expect, test } from "vitest";
import { treeLines, treeOf } from "../src/panels/variables/tree";

const plain = { source: "key", shape: "[3]", dtype: "float32", size: 3, trainable: false } as const;

function lines(names: string[], ...toggled: string[]) {
  return treeLines(treeOf(names.map((name) => ({ ...plain, name }))), new Set(toggled)).map(
    (line) => " ".repeat(line.depth) + line.label + ("folder" in line ? ` ${line.folder.size}` : ""),
  );
}

test("names make a tree in counting order, without lone folders or the suffix of object checkpoints", () => {
  const names = ["net/rnn/l10/w", "net/rnn/l2/w", "net/rnn/l2/w/Adam", "step/.ATTRIBUTES/VARIABLE_VALUE"];
  expect(lines(names)).toEqual(["net/rnn/ 9", " l2/ 6", "  w", "  w/Adam", " l10/w", "step"]);
  expect(lines(names, "net/rnn/")).toEqual(["net/rnn/ 9", "step"]);
});

test("a large tree starts with as many levels as are quick to read", () => {
  const names = Array.from({ length: 90 }, (_, i) => `net/layer_${i % 3}/w${i}`);
  expect(lines(names)).toEqual(["net/ 270", " layer_0/ 90", " layer_1/ 90", " layer_2/ 90"]);
  expect(lines(names, "net/layer_1/")).toHaveLength(34);
});
