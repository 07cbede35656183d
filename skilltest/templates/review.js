// This follows report.js in the same module, on the page that `skilltest review` serves.

async function ask(path, action) {
  const body = JSON.stringify(action);
  // With keepalive, a request outlives its page. Browsers allow that for up to 64 KB.
  const request = action && { method: "POST", headers: { "Content-Type": "application/json" }, body, keepalive: body.length < 16000 };
  const response = await fetch(path, request).catch(() => null);
  if (!response) throw new Error("skilltest review has stopped.");
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

function parse(html) {
  return create("template", { innerHTML: html }).content.firstElementChild;
}

async function load(test) {
  test.dataset.loaded = "";
  const whole = parse(await ask(`test?${new URLSearchParams({ name: test.id })}`));
  const summary = test.querySelector("summary");
  summary.replaceChildren(...whole.querySelector("summary").childNodes);
  while (summary.nextSibling) summary.nextSibling.remove();
  test.append(...[...whole.children].slice(1));
  addLink(test);
  for (const row of test.querySelectorAll("[data-key]")) {
    row.lastElementChild.append(create("button", { className: "overrule", textContent: "Overrule or confirm" }));
  }
}

// Says beside the control how the action went.
async function act(control, action, after = () => {}) {
  const [test, status] = [control.closest(".test"), control.closest(".action").querySelector("[role=status]")];
  try {
    status.textContent = await ask("act", { test: test.id, ...action });
    await after(test);
  } catch (error) {
    status.textContent = error.message;
  }
}

function offerVerdict(button) {
  const row = button.closest("[data-key]");
  const form = button.closest(".test").querySelector("template").content.firstElementChild.cloneNode(true);
  form.onsubmit = (event) => {
    event.preventDefault();
    const verdict = { key: row.dataset.key, passed: event.submitter.value === "pass", reason: form.elements.reason.value };
    act(form, { overrule: verdict }, load);
  };
  // Enter must not choose a side.
  form.onkeydown = (event) => event.key !== "Enter" || event.target.matches("button");
  button.replaceWith(form);
  form.elements.reason.focus();
}

function saveComment(box) {
  box.saving = clearTimeout(box.saving);
  act(box, { comment: box.value });
}

function loadOrSay(test) {
  load(test).catch((error) => test.append(create("p", { className: "banner error", textContent: error.message })));
}

addEventListener("toggle", ({ target }) => target.matches(".test[open]:not([data-loaded])") && loadOrSay(target), true);
addEventListener("click", ({ target }) => {
  if (target.matches(".overrule")) offerVerdict(target);
  if (target.matches(".accept")) act(target, { accept: null }, () => (target.disabled = true));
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
