"use strict";
// A person's labels, by image. They are kept in this browser, and leave it only as a download.

const { key, mode } = document.body.dataset;
const byId = id => document.getElementById(id);
const photos = [...document.querySelectorAll(".photo")];
const field = byId("class"), chips = byId("classes");
const box = photo => photo.querySelector("input");
const selected = () => photos.filter(photo => box(photo).checked);
const folded = name => name.normalize("NFKC").toLowerCase().replace(/[\s_]+/g, " ").trim();
const earlier = [];
let labels = new Map(), kept = true, anchor = null, current = null;

function restore() {
  try {
    labels = new Map(JSON.parse(localStorage.getItem(key)));
  } catch {
    kept = false;
  }
  draw();
}

function store(next) {
  labels = next;
  try {
    localStorage.setItem(key, JSON.stringify([...labels]));
  } catch {
    kept = false;
  }
  draw();
}

function draw() {
  for (const photo of photos) {
    const label = labels.get(photo.dataset.image) ?? "", yours = photo.querySelector(".yours");
    if (yours.textContent !== label) yours.textContent = label;
    photo.classList.toggle("corrected", label !== "" && label !== photo.dataset.shown);
  }
  const used = new Set(labels.values());
  for (const chip of [...chips.children]) {
    if (!used.delete(chip.value) && chip.classList.contains("new")) chip.remove();
  }
  for (const name of used) {
    const chip = document.createElement("button");
    chips.append(Object.assign(chip, { value: name, textContent: name, className: "new" }));
  }
  report();
}

function report(message = "") {
  const total = mode === "corrections" ? "" : ` of ${photos.length}`;
  const counts = `${labels.size}${total} labelled, ${selected().length} selected`;
  const risk = kept ? "" : ". This browser cannot keep your work: download before you leave.";
  byId("status").textContent = (message || counts) + risk;
  byId("undo").disabled = !earlier.length;
}

// `labelOf` gives a photo's new label, or nothing to clear it.
function label(labelOf, scroll = false) {
  const chosen = selected();
  if (!chosen.length) return report("Select a photo first.");
  const next = new Map(labels);
  for (const photo of chosen) {
    const name = labelOf(photo);
    if (name) next.set(photo.dataset.image, name);
    else next.delete(photo.dataset.image);
    box(photo).checked = false;
  }
  earlier.push(labels);
  field.value = "";
  store(next);
  offer();
  const last = chosen.at(-1), following = photos[photos.indexOf(last) + 1] ?? last;
  box(following).focus({ preventScroll: !scroll });
}

// Typing narrows the classes. Tab completes the first; Enter takes the text as it stands.
function offer() {
  const typed = folded(field.value);
  for (const chip of chips.children) chip.hidden = !folded(chip.value).includes(typed);
  const left = [...chips.children].filter(chip => !chip.hidden);
  const best = typed && (left.find(chip => folded(chip.value).startsWith(typed)) ?? left[0]);
  for (const chip of chips.children) chip.classList.toggle("offered", chip === best);
}

function move(photo, direction) {
  const at = photos.indexOf(photo), step = /Left|Up/.test(direction) ? -1 : 1;
  let target = photos[at + step];
  if (/Up|Down/.test(direction)) {
    const from = photo.getBoundingClientRect();
    let line = null;
    for (let next = at + step; photos[next]; next += step) {
      const { top, left } = photos[next].getBoundingClientRect();
      if (top === from.top) continue;
      if (top !== (line ??= top)) break;
      target = photos[next];
      if ((left - from.left) * step > -1) break;
    }
  }
  if (target) box(target).focus();
}

function download() {
  const cell = text => `"${(/^\s*[=+\-@]/.test(text) ? "'" : "") + text.replaceAll('"', '""')}"`;
  const rows = mode === "corrections"
    ? [...labels]
    : photos.map(({ dataset: { image, ticket } }) => [image, labels.get(image) ?? "", ticket]);
  const width = mode === "audit" ? 3 : 2;
  const lines = [["image", "label", "audit"], ...rows].map(row => row.slice(0, width).map(cell));
  const file = new Blob(["\ufeff", lines.join("\n"), "\n"], { type: "text/csv" });
  const link = document.createElement("a");
  Object.assign(link, { href: URL.createObjectURL(file), download: `${key}.csv` }).click();
  report(`Give ${link.download} to --labels.`);
}

const main = document.querySelector("main");
main.addEventListener("click", event => {
  const photo = event.target.closest(".photo");
  if (event.target.matches(".all")) {
    const boxes = [...event.target.closest("section").querySelectorAll(".photo input")];
    const all = boxes.every(each => each.checked);
    for (const each of boxes) each.checked = !all;
  } else if (photo) {
    if (event.target !== box(photo)) {
      event.preventDefault(); // Browsers differ on a shift-click on a checkbox's label.
      box(photo).checked = !box(photo).checked;
      box(photo).focus({ preventScroll: true });
    }
    const at = photos.indexOf(photo), from = event.shiftKey ? anchor ?? at : at;
    for (const each of photos.slice(Math.min(at, from), Math.max(at, from) + 1)) {
      box(each).checked = box(photo).checked;
    }
    anchor = at;
  }
  report();
});
main.addEventListener("focusin", event => { current = event.target.closest(".photo") ?? current; });

document.addEventListener("keydown", event => {
  const photo = event.target.closest(".photo"), offered = chips.querySelector(".offered");
  if (event.ctrlKey || event.metaKey) {
    if (event.key === "z" && event.target !== field) byId("undo").click();
  } else if (event.key === "Escape") {
    for (const each of selected()) box(each).checked = false;
    field.value = "";
    offer();
    report();
    if (current) box(current).focus();
  } else if (event.target === field) {
    if (event.key === "Tab" && !event.shiftKey && offered && offered.value !== field.value) {
      event.preventDefault();
      field.value = offered.value;
    }
  } else if (photo && event.key.startsWith("Arrow")) {
    event.preventDefault();
    move(photo, event.key);
  } else if (photo && /^(\S|Enter|Dead)$/u.test(event.key)) {
    if (event.key === "Enter") event.preventDefault();
    if (!selected().length) box(photo).checked = true;
    field.focus(); // The key's letter then lands there.
    report();
  }
});

field.addEventListener("input", offer);
field.form.addEventListener("submit", event => {
  event.preventDefault();
  const typed = field.value.trim();
  const known = [...chips.children].find(chip => folded(chip.value) === folded(typed));
  if (typed) label(() => known?.value ?? typed, true);
  else report("Choose or type a class.");
});
chips.addEventListener("click", event => {
  const chip = event.target.closest("button");
  if (chip) label(() => chip.value);
});
byId("confirm")?.addEventListener("click", () => label(photo => photo.dataset.shown));
byId("clear").addEventListener("click", () => label(() => ""));
byId("undo").addEventListener("click", () => store(earlier.pop()));
byId("download").addEventListener("click", download);
addEventListener("storage", restore); // The same sheet in another tab.
restore();
