import { useId, useState } from "preact/hooks";
import type { SearchHit } from "../protocol";
import { useReply, useStore } from "../store/hooks";
import { Icon } from "./Icon";

const FIRST_HITS = 50;
const MORE_HITS = 200;
const HELP = "A name or op. Also op:Conv2D, attr:padding=SAME, device:gpu, or a /regular expression/.";

export function Search() {
  const store = useStore();
  const listId = useId();
  const [text, setText] = useState("");
  const [open, setOpen] = useState(false);
  const [active, setActive] = useState(0);
  const [most, setMost] = useState(FIRST_HITS);
  const wanted = text.trim();
  const { reply, error } = useReply("search", wanted ? { text: wanted, most } : null);
  const hits = reply?.hits ?? [];
  const hasMore = hits.length >= most && hits.length < (reply?.total ?? 0);
  const showMore = () => setMost(hits.length + MORE_HITS);

  function choose(hit: SearchHit) {
    setOpen(false);
    if (hit.is_scope) store.revealScope(hit.path);
    else store.reveal(hit.path, store.traits.tab.peek() === "run" ? "run" : "node");
  }

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    // The list on screen may still be for the text before the last keystroke.
    const typed = (event.currentTarget as HTMLInputElement).value.trim();
    if (event.key === "Enter" && typed) {
      store.ask("search", { text: typed, most }).then(
        (found) => (found.hits[active] ? choose(found.hits[active]) : setOpen(true)),
        () => setOpen(true),
      );
    } else if (step === 1 && active === hits.length - 1 && hasMore) {
      showMore();
      setActive(active + 1);
    } else if (step && hits.length) {
      setActive((active + step + hits.length) % hits.length);
      setOpen(true);
    } else if (event.key === "Escape") setOpen(false);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  return (
    <div class="gw-search">
      <Icon name="search" />
      <input
        type="search"
        class="gw-field"
        aria-label="Search nodes"
        aria-controls={listId}
        aria-activedescendant={open && hits.length ? `${listId}-${active}` : undefined}
        placeholder="Search"
        title={HELP}
        autocomplete="off"
        spellcheck={false}
        value={text}
        onInput={(event) => {
          setText(event.currentTarget.value);
          setActive(0);
          setMost(FIRST_HITS);
          setOpen(true);
        }}
        onKeyDown={onKeyDown}
        onClick={() => setOpen(true)}
        onBlur={() => setOpen(false)}
      />
      {open && (
        // biome-ignore lint/a11y/noStaticElementInteractions: it only keeps the focus in the field
        <div class="gw-sheet gw-hits" onMouseDown={(event) => event.preventDefault()}>
          <div role="listbox" id={listId} aria-label="Matches">
            {hits.map((hit, i) => (
              // biome-ignore lint/a11y/useKeyWithClickEvents: the field takes the keys
              <div
                key={`${hit.is_scope}${hit.path}`}
                id={`${listId}-${i}`}
                role="option"
                tabIndex={-1}
                title={hit.path}
                aria-selected={i === active}
                ref={(option) => {
                  if (i === active && active > 0) option?.scrollIntoView({ block: "nearest" });
                }}
                onClick={() => choose(hit)}
              >
                <span>
                  <bdi>{hit.path}</bdi>
                </span>
                <span class="gw-muted">{hit.is_scope ? "scope" : hit.op}</span>
              </div>
            ))}
          </div>
          <p class="gw-muted" role="status">
            {error ?? (reply ? summary(hits.length, reply.total) : HELP)}{" "}
            {hasMore && (
              <button type="button" class="gw-link" onClick={showMore}>
                Show more
              </button>
            )}
          </p>
        </div>
      )}
    </div>
  );
}

function summary(shown: number, total: number): string {
  if (total === 0) return `Nothing matches. ${HELP}`;
  const count = `${total.toLocaleString("en")} ${total === 1 ? "match" : "matches"}`;
  return shown < total ? `The best ${shown} of ${count}` : count;
}
