import { useState } from "preact/hooks";
import type { CollectionRow } from "../../protocol";
import { useReply } from "../../store/hooks";
import { Field } from "../parts/Field";
import { counted, whole } from "../parts/numbers";
import { Section } from "../parts/Section";
import { Answer } from "../parts/Status";
import { Tree } from "../parts/Tree";

export function CollectionsTab() {
  return (
    <Answer to={useReply("collections", {})}>
      {({ collections, is_meta_graph, page_size }) =>
        collections.length === 0 ? (
          <p class="gw-blank">
            {is_meta_graph
              ? "This MetaGraph has no collections."
              : "No collections: only a MetaGraph, such as a .meta file, stores them."}
          </p>
        ) : (
          <>
            <header class="gw-intro gw-muted">
              <p>
                {counted(collections.length, "named list")} in <Field of="MetaGraphDef.collection_def" />
              </p>
            </header>
            {collections.map((row) => (
              <Section
                key={row.key}
                id={`collection ${row.key}`}
                title={row.key}
                note={`${row.kind} · ${whole(row.count)}`}
                closed
              >
                <Items row={row} pageSize={page_size} />
              </Section>
            ))}
          </>
        )
      }
    </Answer>
  );
}

function Items({ row: { key, count }, pageSize }: { row: CollectionRow; pageSize: number }) {
  const [page, setPage] = useState(0);
  const [more, setMore] = useState(0);
  const pages = Math.ceil(count / pageSize);
  const asked = useReply("collection", count ? { key, page, more } : null);
  const turn = (label: string, to: number) => (
    <button type="button" class="gw-button" disabled={to < 0 || to >= pages} onClick={() => setPage(to)}>
      {label}
    </button>
  );
  return (
    <>
      {pages > 1 && (
        <div class="gw-actions">
          {turn("Previous", page - 1)}
          {turn("Next", page + 1)}
          {turn("Last", page === pages - 1 ? pages : pages - 1)}
          <span class="gw-muted">
            page {page + 1} of {whole(pages)}
          </span>
        </div>
      )}
      {count === 0 && <span class="gw-muted">Empty.</span>}
      {!!asked.reply?.message_types?.length && (
        <small class="gw-muted">Messages of the type {asked.reply.message_types.join(", ")}</small>
      )}
      <Answer to={asked}>
        {({ items }) => <Tree branches={items} onMore={() => setMore(more + 1)} closed={count > 1} stay />}
      </Answer>
    </>
  );
}
