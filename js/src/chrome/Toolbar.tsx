import { useComputed } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { COLOURINGS } from "../canvas/colours";
import { download, picturePng, pictureSvg } from "../canvas/picture-file";
import { Stage } from "../canvas/stage";
import { Runs } from "../panels/run/runs";
import type { Traits } from "../protocol";
import { useStore } from "../store/hooks";
import { ExportModel } from "./ExportModel";
import { IconButton } from "./Icon";
import { Menu } from "./Menu";
import { Search } from "./Search";

const SLOW_MS = 400;

export function Toolbar() {
  const store = useStore();
  function toggleFullScreen(event: MouseEvent) {
    const root = (event.target as Element).closest(".graphwidget");
    (root?.matches(":fullscreen") ? document.exitFullscreen() : root?.requestFullscreen())?.catch(() =>
      store.report("This page does not allow full screen. Drag the widget's lower edge to make it taller."),
    );
  }
  return (
    <div class="gw-toolbar">
      <Search />
      <Progress />
      <Breadcrumb />
      <RoleViews />
      <div class="gw-tools">
        <ViewOptions />
        <Export />
        <IconButton icon="full" label="Full screen" onClick={toggleFullScreen} />
        <IconButton
          icon="panel"
          label={store.panelOpen.value ? "Hide the side panel" : "Show the side panel"}
          onClick={() => (store.panelOpen.value = !store.panelOpen.value)}
        />
      </div>
    </div>
  );
}

/** An animation costs frames, so work that ends quickly gets none. */
function Progress() {
  const { pending } = useStore();
  const isBusy = useComputed(() => pending.value > 0).value;
  const [isSlow, setSlow] = useState(false);
  useEffect(() => {
    const timer = isBusy ? setTimeout(() => setSlow(true), SLOW_MS) : undefined;
    return () => {
      clearTimeout(timer);
      setSlow(false);
    };
  }, [isBusy]);
  return isSlow && isBusy ? <div class="gw-progress" /> : null;
}

function Breadcrumb() {
  const { picture, traits } = useStore();
  const { label, node_count } = traits._start.value;
  const trail = picture.shown.value?.trail ?? [];
  const nameOf = (path: string, i: number) => {
    if (path.startsWith("#")) return picture.groupLabels.get(path) ?? path.slice(1).replace(/\d*:.*/, "");
    const outer = trail.slice(0, i).findLast((other) => path.startsWith(`${other}/`));
    return outer ? path.slice(outer.length + 1) : path;
  };
  return (
    <nav class="gw-breadcrumb" aria-label="Entered scopes">
      {["", ...trail].map((path, i) => (
        <button key={path} type="button" disabled={i === trail.length} onClick={() => (traits.entered.value = path)}>
          {i === 0 ? label : nameOf(path, i - 1)}
        </button>
      ))}
      {trail.length === 0 && <span class="gw-muted">{node_count.toLocaleString("en")} nodes</span>}
    </nav>
  );
}

function RoleViews() {
  const { traits, options } = useStore();
  const views = Object.entries(traits._start.value.role_views).sort(([, a], [, b]) => a.length - b.length);
  return (
    <fieldset class="gw-switch" aria-label="Roles to show">
      {views.map(([name, roles]) => (
        <button
          key={name}
          type="button"
          class="gw-button"
          aria-pressed={roles.join() === options.value.roles.join()}
          onClick={() => (traits.roles.value = roles)}
        >
          {name}
        </button>
      ))}
    </fieldset>
  );
}

function ViewOptions() {
  const store = useStore();
  const { color_by, direction, fold, expanded, _start } = store.traits;
  const { ended, parting } = store.part(Runs);
  const offered: Record<string, unknown> = {
    change: _start.value.is_diff,
    range: ended.value,
    dead: ended.value,
    error: parting.value,
  };
  const colourings = Object.entries(COLOURINGS).filter(
    ([key]) => !(key in offered) || offered[key] || key === color_by.value,
  );
  return (
    <Menu icon="options" label="View options">
      <label>
        Colour by
        <select
          class="gw-field"
          value={color_by.value}
          onChange={(event) => (color_by.value = event.currentTarget.value as Traits["color_by"])}
        >
          {colourings.map(([key, title]) => (
            <option key={key} value={key}>
              {title}
            </option>
          ))}
        </select>
      </label>
      <label>
        Flow
        <select
          class="gw-field"
          value={direction.value}
          onChange={(event) => (direction.value = event.currentTarget.value as Traits["direction"])}
        >
          <option value="down">Top to bottom</option>
          <option value="right">Left to right</option>
        </select>
      </label>
      <label>
        Fold constants, plumbing and repeats
        <input type="checkbox" checked={fold.value} onChange={() => (fold.value = !fold.value)} />
      </label>
      <button type="button" class="gw-button" onClick={() => (expanded.value = [])}>
        Close all scopes
      </button>
    </Menu>
  );
}

function Export() {
  const store = useStore();
  const name = store.traits._start.value.label;
  const saveSvg = async () => {
    await store.part(Stage).backlog.done;
    download(new Blob([pictureSvg(store).svg], { type: "image/svg+xml" }), `${name}.svg`);
  };
  async function savePng() {
    const { png, scale } = await picturePng(store);
    download(png, `${name}.png`);
    if (scale >= 1) return;
    store.notice.value = `The picture is too large for a PNG, so it was shrunk to ${Math.ceil(scale * 100 - 1) || 1}%. Save it as SVG, or close some scopes.`;
  }
  return (
    <Menu icon="download" label="Export">
      <button type="button" class="gw-button" onClick={saveSvg}>
        Save as SVG
      </button>
      <button type="button" class="gw-button" onClick={() => savePng().catch(store.report)}>
        Save as PNG
      </button>
      {store.source.kernel.value !== "absent" && !store.traits._start.value.is_diff && <ExportModel />}
    </Menu>
  );
}
