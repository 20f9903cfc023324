import { Stage } from "../canvas/stage";
import { at } from "../layout/cells";
import type { Item } from "../protocol";
import { AsideGroups } from "../store/aside";
import { useStore } from "../store/hooks";
import { IconButton } from "./Icon";
import { Legend } from "./Legend";

const ZOOM_STEP = 1.4;

/** The strip under the picture: the legend, what is set aside, and zoom. */
export function StageControls() {
  const stage = useStore().part(Stage);
  return (
    <div class="gw-controls">
      <Legend />
      <SignatureChoices />
      <SetAside />
      <div class="gw-tools">
        <IconButton icon="minus" label="Zoom out" onClick={() => stage.viewport.zoomBy(1 / ZOOM_STEP)} />
        <IconButton icon="plus" label="Zoom in" onClick={() => stage.viewport.zoomBy(ZOOM_STEP)} />
        <IconButton icon="fit" label="Fit the picture" onClick={() => stage.fit()} />
      </div>
    </div>
  );
}

function SignatureChoices() {
  const { picture } = useStore();
  return (
    <>
      {picture.shown.value?.root.twins?.map((group) => (
        <select
          key={group[0]?.scope}
          class="gw-chip"
          aria-label="Signature to draw"
          title="These signatures run the same function"
          value={picture.twins.drawn(group)?.name}
          onChange={(event) => picture.showTwin(group, at(group, event.currentTarget.selectedIndex))}
        >
          {group.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      ))}
    </>
  );
}

function SetAside() {
  const store = useStore();
  const [{ roles, aside, _start }, groups] = [store.traits, store.part(AsideGroups)];
  const counts = Object.entries(_start.value.role_counts) as Array<[Item["role"], number]>;
  const hidden = counts.filter(([role]) => !roles.value.includes(role));
  return (
    <div class="gw-set-aside">
      {hidden.length + aside.value.length > 0 && <span class="gw-muted">Set aside</span>}
      {groups.chips.map((group) => (
        <button
          key={group.paths.join()}
          type="button"
          class="gw-chip"
          title={`Bring back ${group.title}`}
          onClick={() => groups.bringBack(group)}
        >
          {group.title}
        </button>
      ))}
      {hidden.map(([role, count]) => (
        <button
          key={role}
          type="button"
          class="gw-chip"
          title={`Bring back ${count.toLocaleString("en")} ${role} nodes`}
          onClick={() => (roles.value = [...roles.value, role])}
        >
          {role}
        </button>
      ))}
    </div>
  );
}
