import type { LayerDetails } from "../../protocol";
import { Section } from "../parts/Section";
import { Tree } from "../parts/Tree";

const nothingMore = () => {};

/** Replies that were saved by a release without Keras have no `layer`. */
export function LayerConfig({ layer }: { layer: LayerDetails | null | undefined }) {
  if (!layer) return null;
  return (
    <>
      <Section title="Keras config" note={layer.class_name}>
        <Tree branches={layer.config} onMore={nothingMore} closed />
      </Section>
      {layer.others.length > 0 && (
        <Section title="Initializers and unset options" closed>
          <Tree branches={layer.others} onMore={nothingMore} closed />
        </Section>
      )}
    </>
  );
}
