// Buttons, fields and dialogs. A press shows that it is pending, and what a person has typed is never lost.

import { fill, h } from "./dom.js";
import { tab } from "./storage.js";

const TOAST_MS = 8000;
let toastTimer;

export function toast(text) {
  const node = fill(document.getElementById("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(node), TOAST_MS);
}

/** Make an event handler whose button is marked as busy, and takes no other press, until the work is done. */
export function action(work, onError = toast) {
  return async (event) => {
    event.preventDefault();
    const button = event.currentTarget.closest("button") ?? event.currentTarget.querySelector("button:not([type=button])");
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      onError(error.message);
    } finally {
      button.ariaBusy = null;
    }
  };
}

export const button = (spec, label, work, attributes = {}) => h(spec, { type: "button", onclick: action(work), ...attributes }, label);
export const field = (label, control) => h("label.field", h("span", label), control);

export const select = (name, values, blank) =>
  h("select", { name }, blank && h("option", { value: "" }, blank), values.map((value) => h("option", { value }, value)));

/** Keep a field's text under a name, so that it outlasts the field: a closed dialog, another page or a reload. */
export function withDraft(name, control) {
  control.value = tab.get(`draft of ${name}`) ?? control.value;
  control.addEventListener("input", () => (control.value ? tab.set(`draft of ${name}`, control.value) : tab.forget(`draft of ${name}`)));
  return control;
}

/** Take what has been sent out of a field. What was typed after it stays. */
export function clearSent(control, sent) {
  if (control.value.startsWith(sent)) control.value = control.value.slice(sent.length);
  control.dispatchEvent(new Event("input"));
}

/** Draw a field for a message, with its button. Enter sends it, and Shift+Enter begins a new line. */
export function composer(name, label, verb, send, ...beside) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  const text = withDraft(name, h("textarea.grow", { name: "text", rows: 1, required: true, placeholder: label, "aria-label": label, onkeydown }));
  const problem = h("p.problem", { role: "alert" });
  const submit = async () => {
    const sent = text.value;
    fill(problem);
    await send(sent);
    clearSent(text, sent);
  };
  const onsubmit = action(submit, (message) => fill(problem, message));
  const form = h("form.composer", { onsubmit }, problem, h("div.row", text, beside, h("button.primary", verb)));
  return form;
}

/** Open a dialog. Returns it. */
export function openDialog(title, content, spec = "dialog") {
  const dialog = h(spec, { "aria-label": title, onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const closeButton = () => h("button", { type: "button", onclick: (event) => event.target.closest("dialog").close() }, "Close");

/**
 * Open a modal form. `submit` gets the named fields that are filled in, and its error is shown in place. In a field of
 * many lines, Ctrl+Enter does what Enter does in the others.
 */
export function ask(title, verb, fields, submit) {
  const problem = h("p.problem", { role: "alert" });
  const valueOf = ([name, value]) => [name, { number: Number(value), checkbox: true }[form.elements[name].type] ?? value];
  const send = async () => {
    fill(problem);
    await submit(Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== "").map(valueOf)));
    dialog.close();
  };
  const onsubmit = action(send, (message) => (dialog.open ? fill(problem, message) : toast(`${title}: ${message}`)));
  const onkeydown = ({ key, ctrlKey, metaKey, target }) => key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea") && form.requestSubmit();
  const buttons = h("div.row.end", closeButton(), h("button.primary", verb));
  const form = h("form.stack", { onsubmit, onkeydown }, h("h2", title), fields, problem, buttons);
  const dialog = openDialog(title, form);
}
