// This follows report.js in the same module, on the page that `skilltest review` serves.

async function ask(path, action) {
  const body = JSON.stringify(action);
  // With keepalive, a request outlives its page. Browsers allow that for up to 64 KB.
  const request = action && { method: "POST", headers: { "Content-Type": "application/json" }, body, keepalive: body.length < 16000 };
  const response = await fetch(path, request).catch(() => null);
  if (!response) throw new Error("skilltest review has stopped.");
  // A conflict comes with the text that another tab has saved.
  if (response.status === 409) throw Object.assign(new Error("Not saved."), { theirs: await response.text() });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

function parse(html) {
  return create("template", { innerHTML: html }).content.firstElementChild;
}

async function load(test) {
  test.dataset.loaded = "";
  const whole = parse(await ask(`test?${new URLSearchParams({ name: test.id })}`));
  // The fields that are in use stay, with whatever has been typed in them.
  const [comment, focused] = [test.querySelector(".comment")?.closest(".action"), document.activeElement];
  const forms = new Map([...test.querySelectorAll("[data-key] form")].map((form) => [form.closest("[data-key]").dataset.key, form]));
  const opened = [...test.querySelectorAll(".attempt")].map((attempt) => attempt.open);
  const summary = test.querySelector("summary");
  summary.replaceChildren(...whole.querySelector("summary").childNodes);
  while (summary.nextSibling) summary.nextSibling.remove();
  test.append(...[...whole.children].slice(1));
  test.className = whole.className;
  test.dataset.outcome = whole.dataset.outcome;
  addLink(test);
  test.querySelectorAll(".attempt").forEach((attempt, index) => (attempt.open = opened[index] ?? attempt.open));
  if (comment) test.querySelector(".comment").closest(".action").replaceWith(comment);
  for (const row of test.querySelectorAll("[data-key]")) {
    row.lastElementChild.append(forms.get(row.dataset.key) ?? create("button", { className: "overrule", textContent: "Overrule or confirm" }));
    forms.delete(row.dataset.key);
  }
  if (focused.isConnected) focused.focus({ preventScroll: true });
  test.querySelectorAll("[data-source][open]").forEach(fetchPart);
}

// Fills a folded part, or replaces a "Show more" button, with what the server has for it.
async function fetchPart(part) {
  const source = part.dataset.source;
  if (!source) return;
  delete part.dataset.source;
  const failure = (error) => [create("p", { className: "banner error", textContent: error.message })];
  const content = await ask(source).then((html) => [...parse(html).children].slice(1), failure);
  if (part.matches("details")) part.append(...content);
  else part.replaceWith(...content);
}

// Says beside the control how the action went. Returns the error, if there is one.
async function act(control, action, after = () => {}) {
  const [test, group] = [control.closest(".test"), control.closest(".action")];
  const status = group.querySelector("[role=status]");
  try {
    status.textContent = await ask("act", { test: test.id, ...action });
    group.classList.remove("conflict");
    await after(test);
  } catch (error) {
    status.textContent = error.theirs === undefined ? error.message : `Not saved, since another tab has saved “${error.theirs}”. `;
    group.classList.add("conflict");
    return error;
  }
}

function offerVerdict(button) {
  const row = button.closest("[data-key]");
  const form = button.closest(".test").querySelector("template").content.firstElementChild.cloneNode(true);
  let seen = row.querySelector(".person")?.textContent ?? "";
  form.onsubmit = async (event) => {
    event.preventDefault();
    const verdict = { key: row.dataset.key, passed: event.submitter.value === "pass", reason: form.elements.reason.value };
    const error = await act(form, { overrule: verdict, replaces: [seen] }, (test) => (form.remove(), load(test)));
    if (error?.theirs === undefined) return;
    seen = error.theirs;
    form.querySelector("[role=status]").append("Send yours again to replace it.");
  };
  // Enter must not choose a side.
  form.onkeydown = (event) => event.key !== "Enter" || event.target.matches("button");
  button.replaceWith(form);
  form.elements.reason.focus();
}

// `box.own` has the texts that this tab has shown or sent, and may therefore replace.
async function saveComment(box) {
  box.saving = clearTimeout(box.saving);
  const [text, replaces] = [box.value, box.own ?? [box.defaultValue]];
  box.own = [...replaces, text];
  const error = await act(box, { comment: text, replaces });
  if (!error) box.own = box.own.slice(box.own.indexOf(text));
  if (error?.theirs === undefined) return;
  const keepBoth = () => {
    [box.own, box.value] = [[error.theirs], `${error.theirs}\n${box.value}`];
    saveComment(box);
  };
  box.closest(".action").querySelector("[role=status]").append(create("button", { className: "both", textContent: "Keep both", onclick: keepBoth }));
}

function loadOrSay(test) {
  load(test).catch((error) => test.append(create("p", { className: "banner error", textContent: error.message })));
}

addEventListener("toggle", ({ target }) => target.matches(".test[open]:not([data-loaded])") && loadOrSay(target), true);
addEventListener("toggle", ({ target }) => target.open && fetchPart(target), true);
addEventListener("beforeunload", (event) => document.querySelector(".conflict .comment") && event.preventDefault());
addEventListener("click", ({ target }) => {
  if (target.matches(".more")) fetchPart(target);
  if (target.matches(".overrule")) offerVerdict(target);
  if (target.matches(".accept")) act(target, { accept: null }, load);
});
addEventListener("input", ({ target }) => {
  if (!target.matches(".comment")) return;
  clearTimeout(target.saving);
  target.saving = setTimeout(() => saveComment(target), 300);
});
addEventListener("pagehide", () => document.querySelectorAll(".comment").forEach((box) => box.saving && saveComment(box)));
addEventListener("keydown", ({ key, target }) => key === "Escape" && target.closest(".test")?.querySelector("summary").focus());

keys.c = () => current()?.querySelector(".comment")?.focus();
keys.p = () => {
  const previous = current()?.querySelector(".previous");
  if (previous?.toggleAttribute("open")) previous.scrollIntoView({ block: "nearest" });
};
document.querySelector("header").append(parse(await ask("overview")));
