// The clocks of picture.py. They run in the page, and each stops once the frame that shows the result is painted.
const frame = () => new Promise(requestAnimationFrame);

async function until(isDone) {
  while (!isDone()) await frame();
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now();
}

async function timed(act, isDone) {
  const started = performance.now();
  act();
  return (await until(isDone)) - started;
}

function findInShadows(root, selector) {
  const roots = [root];
  for (const each of roots) {
    const found = each.querySelector(selector);
    if (found) return found;
    for (const element of each.querySelectorAll("*")) if (element.shadowRoot) roots.push(element.shadowRoot);
  }
  return null;
}

const widget = (selector) => document.querySelector(`.graphwidget[data-state="ready"] ${selector}`);
const fire = (element, type) => element.dispatchEvent(new MouseEvent(type, { bubbles: true }));
let scene = null;

window.timing = {
  async board() {
    // Searching the shadow roots on every frame would slow TensorBoard down.
    while (!scene) {
      await new Promise((resolve) => setTimeout(resolve, 100));
      scene = findInShadows(document, "tf-graph-scene");
    }
    return until(() => scene.progress?.value === 100 && scene.shadowRoot.querySelector("g.node"));
  },
  async boardOpens(scope) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    const node = () => scene.shadowRoot.querySelector(`g.node[data-name="${scope}"]`);
    return timed(
      () => fire(node().querySelector(":scope > .nodeshape"), "dblclick"),
      () => node().querySelector("g.node"),
    );
  },
  netron: () => until(() => document.querySelector("body.default:not(.spinner) #origin .graph-node")),
  startOnEnter() {
    const pressed = new Promise((resolve) =>
      addEventListener("keydown", (event) => event.key === "Enter" && resolve(event.timeStamp), true),
    );
    this.drawn = pressed.then(async (started) => (await until(() => widget("[data-node], [data-scope]"))) - started);
  },
  opens(scope) {
    const box = `[data-scope${scope.startsWith("#") ? "^" : ""}="${scope}"]`;
    return timed(
      () => fire(widget(box), "dblclick"),
      () => widget(`${box}[aria-expanded="true"]`),
    );
  },
  opsInSight() {
    const view = widget("[role=tree]").getBoundingClientRect();
    const shows = ({ top, bottom, left, right }) =>
      top > view.top && bottom < view.bottom && left > view.left && right < view.right;
    return [...document.querySelectorAll(".gw-kind-op > [data-node]")]
      .filter((op) => shows(op.getBoundingClientRect()))
      .map((op) => op.dataset.node);
  },
  details: (node) =>
    timed(
      () => fire(widget(`[data-node="${node}"]`), "click"),
      () => widget("[role=tabpanel] h3")?.textContent === node,
    ),
  async search(text) {
    const type = (value) =>
      Object.assign(widget("[type=search]"), { value }).dispatchEvent(new Event("input", { bubbles: true }));
    await timed(
      () => type(""),
      () => widget("[role=listbox]") && !widget("[role=option]"),
    );
    return timed(
      () => type(text),
      () => widget("[role=option]")?.title.toLowerCase().includes(text.toLowerCase().replace("op:", "")),
    );
  },
  frames: [],
  async startFrames() {
    for (let last = await frame(); ; ) {
      const now = await frame();
      this.frames.push(now - last);
      last = now;
    }
  },
};
