// The address holds the view. An action changes it, and the panels that use what has changed are asked for again.
const byId = (id) => document.getElementById(id);
const current = () => new URLSearchParams(location.search);
const shownFor = new Map();
let asking = new AbortController();

function put(view, name, values) {
  view.delete(name);
  for (const value of new Set(values)) if (value) view.append(name, value);
}

function goInside(view, trail) {
  put(view, "inside", trail);
  for (const name of ["rule", "first", "second", "compare"]) view.delete(name);
  scrollTo(0, 0);
  byId("answer").focus({ preventScroll: true });
}

function writtenRule(without = -1) {
  const texts = [...byId("conditions").querySelectorAll("output")].map((one) => one.value);
  return texts.filter((_, place) => place !== without).join(" and ");
}

const actions = {
  target(view, name) {
    view.set("target", name);
    actions.aim(view, "");
  },
  aim(view, choice) {
    for (const name of ["positive", "direction"]) put(view, name, [choice.startsWith(name) && choice.slice(name.length + 1)]);
  },
  inside: (view, rule) => goInside(view, [...view.getAll("inside"), rule]),
  back: (view, steps) => goInside(view, view.getAll("inside").slice(0, Number(steps))),
  open: (view, rule) => goInside(view, [rule]),
  exclude(view, name) {
    put(view, "exclude", [...view.getAll("exclude"), name]);
    byId("column").value = "";
  },
  include: (view, name) => put(view, "exclude", view.getAll("exclude").filter((one) => one !== name)),
  edit(view, rule) {
    put(view, "rule", [rule.trim()]);
    byId("typed").focus();
  },
  drop: (view, place) => actions.edit(view, writtenRule(Number(place))),
  move: (view) => view.set("rule", writtenRule()),
  pin: (view, rule) => put(view, "pin", [...view.getAll("pin"), rule]),
  unpin: (view, rule) => put(view, "pin", view.getAll("pin").filter((one) => one !== rule)),
  compare(view, _, form) {
    goInside(view, []);
    for (const [name, value] of new FormData(form)) put(view, name, [value]);
  },
};

function act(action, value, element, isFinal = true) {
  const view = current();
  actions[action](view, value, element);
  if (isFinal && `${view}` !== `${current()}`) history.pushState(null, "", `?${view}`);
  show(view, action === "move");
}

async function request(path, view, signal) {
  const response = await fetch(`${path}?${view}`, { signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("error: oocsd explore has stopped; start it again, and open its new address");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function tell(error) {
  byId("trouble").hidden = !error;
  byId("trouble").textContent = error?.message ?? "";
}

async function show(view, isMoving = false) {
  asking.abort();
  const { signal } = (asking = new AbortController());
  const key = (panel) => JSON.stringify(panel.dataset.uses.split(" ").map((name) => view.getAll(name)));
  const panels = [...document.querySelectorAll("[data-panel]")];
  const stale = panels.filter((panel) => shownFor.get(panel) !== key(panel));
  for (const panel of panels) panel.ariaBusy = stale.includes(panel);
  showTarget(view.get("target") ?? "");
  byId("typed").value = view.get("rule") ?? "";
  tell(null);
  try {
    for (const panel of stale) {
      const html = await (await request(`/panel/${panel.dataset.panel}`, view, signal)).text();
      fill(html, isMoving);
      shownFor.set(panel, key(panel));
      panel.ariaBusy = false;
    }
  } catch (error) {
    if (!signal.aborted) tell(error);
  }
}

function showTarget(name) {
  byId("target").value = name;
  if (byId("target").value !== name) byId("target").append(new Option(name, name, false, true));
}

// A threshold that is being moved stays under the pointer, and whatever had the focus gets it back.
function fill(html, isMoving) {
  const focused = document.activeElement.id;
  for (const part of [...new DOMParser().parseFromString(html, "text/html").body.children]) {
    if (!(isMoving && part.id === "conditions")) byId(part.id).replaceChildren(...part.childNodes);
  }
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

async function save(name) {
  const file = await (await request(`/save/${name}`, current())).blob();
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.save) save(target.dataset.save).catch(tell);
  if (target.matches("button[data-action], circle[data-action]")) act(target.dataset.action, target.getAttribute("value"));
});
document.addEventListener("submit", (event) => {
  event.preventDefault();
  act(event.target.dataset.action, event.target.elements.value?.value, event.target);
});
document.addEventListener("input", ({ target }) => {
  if (!target.dataset.texts) return;
  target.ariaValueText = target.previousElementSibling.value = JSON.parse(target.dataset.texts)[target.value];
  act("move", "", target, false);
});
document.addEventListener("change", ({ target }) => {
  if (target.dataset.texts) act("move");
  else if (target.dataset.action) act(target.dataset.action, target.value);
});
addEventListener("popstate", () => show(current()));
show(current());
