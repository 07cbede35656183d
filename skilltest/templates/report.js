const OUTCOMES = ["failed", "error", "skipped", "passed"];
const ORDER = ["failed", "error", undefined, "skipped", "passed"];
const tests = [...document.querySelectorAll(".test")];
const skills = [...document.querySelectorAll(".skill")];

// The style sheet sorts only what is seen. The keyboard follows the document.
const collator = new Intl.Collator("en", { numeric: true });
const rank = (part) => ORDER.indexOf(part.dataset.outcome);
const name = (part) => part.id || part.dataset.skill;
const sorted = document.createDocumentFragment();
for (const part of [...tests, ...skills].sort((a, b) => rank(a) - rank(b) || collator.compare(name(a), name(b)))) {
  sorted.append(part);
}
document.body.append(sorted);

const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
const search = create("input", { type: "search", name: "text", placeholder: "Filter by name or prompt  ( / )", ariaLabel: "Filter by name or prompt" });
const menus = ["skill", "kind", "outcome"].map((key) => {
  const values = new Set(tests.map((test) => test.dataset[key]));
  const menu = create("select", { name: key, ariaLabel: key });
  menu.add(new Option(`Every ${key}`, ""));
  for (const value of key === "outcome" ? OUTCOMES : [...values].sort(collator.compare)) {
    menu.add(new Option(value, value));
  }
  return menu;
});
const shown = create("output");
const form = create("form", { role: "search", onsubmit: () => false, oninput: filter });
form.append(search, ...menus, shown);
document.querySelector("header").after(form);

const texts = tests.map((test) => `${test.id} ${test.querySelector(".user")?.textContent ?? ""}`.toLowerCase());

function filter() {
  const text = search.value.trim().toLowerCase();
  const fits = (part) => menus.every((menu) => !menu.value || menu.value === part.dataset[menu.name]);
  tests.forEach((test, index) => test.toggleAttribute("hidden", !fits(test) || !texts[index].includes(text)));
  skills.forEach((skill) => skill.toggleAttribute("hidden", !fits(skill) || text !== ""));
  shown.value = `${tests.filter((test) => !test.hidden).length} of ${tests.length} tests`;
}

function openLinked() {
  const test = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (!test) return;
  form.reset();
  filter();
  test.open = true;
  test.querySelector("summary").focus();
  test.scrollIntoView();
}

addEventListener("hashchange", openLinked);
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});
document.title = `skilltest: ${document.querySelector("h1").textContent}`;
filter();
openLinked();
