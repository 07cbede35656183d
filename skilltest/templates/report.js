const OUTCOMES = ["failed", "error", "review", "flaky", "known", "skipped", "accepted", "passed"];
const ORDER = ["changes", "failed", "error", "review", "skill", "flaky", "known", "skipped", "accepted", "passed"];
const tests = [...document.querySelectorAll(".test")];
const skills = [...document.querySelectorAll(".skill")];

// The style sheet sorts only what is seen. The keyboard follows the document.
const collator = new Intl.Collator("en", { numeric: true });
const rank = (part) => ORDER.indexOf(part.dataset.outcome ?? (part.matches(".changes") ? "changes" : "skill"));
const name = (part) => part.id || part.dataset.skill;
const inOrder = (a, b) => rank(a) - rank(b) || collator.compare(name(a), name(b));
const sorted = document.createDocumentFragment();
for (const part of [...tests.sort(inOrder), ...skills].sort(inOrder)) sorted.append(part);
document.body.append(sorted);

const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
const search = create("input", { type: "search", name: "text", placeholder: "Search  ( / )", ariaLabel: "Search names, prompts and failures" });
const menus = ["skill", "kind", "outcome"].map((key) => {
  const values = new Set(tests.map((test) => test.dataset[key]));
  const menu = create("select", { name: key, ariaLabel: key });
  menu.add(new Option(`Every ${key}`, ""));
  for (const value of key === "outcome" ? OUTCOMES.filter((outcome) => values.has(outcome)) : [...values].sort(collator.compare)) {
    menu.add(new Option(value, value));
  }
  return menu;
});
const shown = create("output");
const form = create("form", { role: "search", onsubmit: () => false, oninput: filter });
form.append(search, ...menus, shown);
document.querySelector("header").after(form);

const textOf = (test, selector) => test.querySelector(selector)?.textContent ?? "";
const texts = tests.map((test) => `${test.id} ${textOf(test, ".user")} ${textOf(test, ".message")}`.toLowerCase());

// The filters live in the address, so that a reload keeps them and a link can carry them.
function filter() {
  const text = search.value.trim().toLowerCase();
  const fits = (test) => menus.every((menu) => !menu.value || menu.value === test.dataset[menu.name]);
  tests.forEach((test, index) => test.toggleAttribute("hidden", !fits(test) || !texts[index].includes(text)));
  const visible = tests.filter((test) => !test.hidden);
  const visibleSkills = new Set(visible.map((test) => test.dataset.skill));
  skills.forEach((skill) => skill.toggleAttribute("hidden", !visibleSkills.has(skill.dataset.skill)));
  shown.value = `${visible.length} of ${tests.length} tests`;
  const chosen = [search, ...menus].filter((field) => field.value).map((field) => [field.name, field.value]);
  history.replaceState(null, "", Object.assign(new URL(location), { search: new URLSearchParams(chosen) }));
}

function show(test) {
  test.open = true;
  test.querySelector("summary").focus({ preventScroll: true });
  test.scrollIntoView();
}

function openLinked() {
  const linked = new URLSearchParams(`id=${location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)}`).get("id");
  const test = tests.find((test) => test.id === linked);
  if (!test) return;
  if (test.hidden) {
    form.reset();
    filter();
  }
  show(test);
}

const current = () => document.activeElement.closest(".test");

function step(by) {
  const [visible, from] = [tests.filter((test) => !test.hidden), current()];
  const to = visible[from ? visible.indexOf(from) + by : 0];
  if (!to) return;
  if (from) from.open = false;
  show(to);
}

const keys = { "/": () => search.focus(), j: () => step(1), k: () => step(-1) };
addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey;
  if (isTyping || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
});

function addLink(test) {
  if (test.querySelector(".link")) return;
  const link = create("a", { className: "link", href: `#${encodeURIComponent(test.id)}`, textContent: "link", title: "A link to this test" });
  test.querySelector("summary > code").append(" ", link);
}

addEventListener("toggle", ({ target }) => target.matches(".test[open]") && addLink(target), true);
addEventListener("click", ({ target }) => target.matches(".picture img") && target.classList.toggle("whole"));
addEventListener("hashchange", openLinked);
new ResizeObserver(() => document.body.style.setProperty("--bar", `${form.offsetHeight}px`)).observe(form);
document.body.style.setProperty("--bar", `${form.offsetHeight}px`);
document.title = `skilltest: ${document.querySelector("h1").textContent}`;
for (const [key, value] of new URLSearchParams(location.search)) {
  if (form.elements[key]) form.elements[key].value = value;
}
filter();
openLinked();
