// Pans and zooms the diagram, and keeps its selected box and the open entry beside it the same.

/** The fitted diagram is never enlarged beyond this. */
const MAX_FIT = 1.15;
/** It opens no smaller than this, even if it must then be panned. A path's words are also beside it. */
const LEGIBLE = { tree: 0.8, path: 0.62 };
const PAN_STEP = 60;
const ZOOM_STEP = 1.25;
/** A press that moves less than this many pixels is a click. */
const DRAG_THRESHOLD = 4;

/** @param {SVGSVGElement} svg */
function makeZoomable(svg) {
  const { width, height } = svg.viewBox.baseVal;
  /** The point of the diagram that is in the middle, and pixels to a unit. */
  const view = { x: 0, y: 0, scale: 1 };

  const draw = () => {
    const [across, down] = [svg.clientWidth / view.scale, svg.clientHeight / view.scale];
    svg.setAttribute("viewBox", `${view.x - across / 2} ${view.y - down / 2} ${across} ${down}`);
  };
  const fit = () => {
    const scale = Math.min(svg.clientWidth / width, svg.clientHeight / height, MAX_FIT);
    Object.assign(view, { x: width / 2, y: height / 2, scale });
    draw();
  };
  /** @param {Element | null} shape Is brought to the middle, as far as the diagram's edges allow, if it is cut off. */
  const reveal = (shape) => {
    if (!shape) return;
    const [own, frame] = [shape.getBoundingClientRect(), svg.getBoundingClientRect()];
    if (own.left >= frame.left && own.right <= frame.right && own.top >= frame.top && own.bottom <= frame.bottom) return;
    /** @type {(middle: number, pixels: number, shown: number, whole: number) => number} */
    const moved = (middle, pixels, shown, whole) => {
      const half = Math.min(shown / view.scale, whole) / 2;
      return Math.min(Math.max(middle + pixels / view.scale, half), whole - half);
    };
    view.x = moved(view.x, (own.left + own.right - frame.left - frame.right) / 2, frame.width, width);
    view.y = moved(view.y, (own.top + own.bottom - frame.top - frame.bottom) / 2, frame.height, height);
    draw();
  };
  const start = () => {
    fit();
    const isTree = svg.closest(".trees") !== null;
    view.scale = Math.max(view.scale, isTree ? LEGIBLE.tree : LEGIBLE.path);
    draw();
    reveal(svg.querySelector(`.box[href="${CSS.escape(location.hash)}"]`) ?? svg.querySelector(isTree ? ".end" : ".box"));
  };
  /** @type {(right: number, down: number) => void} In pixels. */
  const pan = (right, down) => {
    view.x += right / view.scale;
    view.y += down / view.scale;
    draw();
  };
  /** @type {(factor: number, right?: number, below?: number) => void} Keeps the point that far from the middle still. */
  const zoom = (factor, right = 0, below = 0) => {
    const scale = Math.min(Math.max(view.scale * factor, 0.1), 4);
    view.x += right / view.scale - right / scale;
    view.y += below / view.scale - below / scale;
    view.scale = scale;
    draw();
  };

  svg.addEventListener("wheel", (event) => {
    event.preventDefault();
    const box = svg.getBoundingClientRect();
    const [right, below] = [event.clientX - box.x - box.width / 2, event.clientY - box.y - box.height / 2];
    zoom(Math.exp(-event.deltaY / 500), right, below);
  }, { passive: false });

  let moved = 0;
  svg.addEventListener("pointerdown", () => (moved = 0));
  svg.addEventListener("dragstart", (event) => event.preventDefault());
  svg.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1) return;
    moved += Math.abs(event.movementX) + Math.abs(event.movementY);
    if (moved < DRAG_THRESHOLD) return;
    svg.setPointerCapture(event.pointerId);
    pan(-event.movementX, -event.movementY);
  });

  const actions = { in: () => zoom(ZOOM_STEP), out: () => zoom(1 / ZOOM_STEP), fit };
  for (const [name, action] of Object.entries(actions)) {
    document.querySelector(`[data-zoom=${name}]`)?.addEventListener("click", action);
  }
  /** @type {Record<string, () => void>} */
  const keys = {
    "+": actions.in,
    "=": actions.in,
    "-": actions.out,
    0: fit,
    ArrowLeft: () => pan(-PAN_STEP, 0),
    ArrowRight: () => pan(PAN_STEP, 0),
    ArrowUp: () => pan(0, -PAN_STEP),
    ArrowDown: () => pan(0, PAN_STEP),
  };
  svg.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  svg.addEventListener("keyup", (event) => event.key === "Tab" && reveal(svg.querySelector(":focus")));
  new ResizeObserver(start).observe(svg);
}

function linkSteps() {
  const steps = [.../** @type {NodeListOf<HTMLDetailsElement>} */ (document.querySelectorAll("details.step"))];
  const markOpen = () => {
    for (const step of steps) document.querySelector(`.box[href="#${step.id}"]`)?.classList.toggle("selected", step.open);
  };
  /** @param {string | null} hash */
  const open = (hash) => {
    const step = steps.find((candidate) => `#${candidate.id}` === hash);
    if (!step) return;
    step.open = true;
    step.scrollIntoView({ block: "nearest" });
  };
  for (const step of steps) step.addEventListener("toggle", markOpen);
  for (const box of document.querySelectorAll(".canvas a[href^='#']")) box.addEventListener("click", () => open(box.getAttribute("href")));
  addEventListener("hashchange", () => open(location.hash));
  open(location.hash);
  markOpen();
}

const diagram = document.querySelector("svg");
if (diagram) makeZoomable(diagram);
linkSteps();
