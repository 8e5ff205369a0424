// Pans and zooms the diagram, and keeps its selected box and the open step the same.

/** The fitted diagram is never enlarged beyond this. */
const MAX_FIT = 1.15;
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
    view.x -= event.movementX / view.scale;
    view.y -= event.movementY / view.scale;
    draw();
  });

  const actions = { in: () => zoom(ZOOM_STEP), out: () => zoom(1 / ZOOM_STEP), fit };
  for (const [name, action] of Object.entries(actions)) {
    document.querySelector(`[data-zoom=${name}]`)?.addEventListener("click", action);
  }
  new ResizeObserver(fit).observe(svg);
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
  for (const box of document.querySelectorAll(".box")) box.addEventListener("click", () => open(box.getAttribute("href")));
  addEventListener("hashchange", () => open(location.hash));
  open(location.hash);
  markOpen();
}

const diagram = document.querySelector("svg");
if (diagram) {
  makeZoomable(diagram);
  linkSteps();
}
