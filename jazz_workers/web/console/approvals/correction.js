// The form in which an approver corrects a call's arguments. It is made from the tool's schema.

import { parseJson } from "../api.js";
import { h } from "../dom.js";
import { ask, field, withDraft } from "../forms.js";
import { asJson } from "../values.js";
import { visible } from "../words.js";

const ONE_LINE_CHARS = 50;
const MAX_ROWS = 12;

/**
 * Open the form. `notice` is where the card says that it has closed. `approve` gets all the arguments, and one that was
 * not touched is exactly the model's.
 */
export function correct(approval, notice, approve) {
  const { properties = {}, required = [] } = approval.parameters;
  const given = new Map(Object.entries(approval.arguments));
  const names = [...new Set([...Object.keys(properties), ...given.keys()])];
  const editors = names.map((name) => editor(approval.id, name, resolved(properties[name], approval.parameters), given.get(name), required.includes(name)));
  const hint = h("p.dim", "The call runs once, with these arguments in place of the model's.");
  ask(`Correct the call of ${approval.tool}`, "Approve as corrected", [hint, editors.map(({ node }) => node), notice], () =>
    approve(Object.fromEntries(editors.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined))),
  );
}

/** Return the schema that says what a value is, where a tool's has a reference or an optional value. */
function resolved(schema, whole) {
  const kinds = schema?.anyOf?.filter((each) => each.type !== "null");
  const own = kinds?.length === 1 ? { ...kinds[0], ...schema } : { ...schema };
  return { ...whole.$defs?.[own.$ref?.split("/").at(-1)], ...own };
}

function editor(approvalId, name, schema, value, isRequired) {
  const { control, parse } = controlFor(schema, value);
  const untouched = control.value;
  withDraft(`${name} in ${approvalId}`, control);
  const read = () => {
    if (control.value === untouched) return value;
    if (control.value === "" && !(isRequired && schema.type === "string")) return undefined;
    try {
      return parse(control.value);
    } catch {
      throw new Error(`${name} should be ${["integer", "number"].includes(schema.type) ? "a number, such as 12.5" : "JSON"}.`);
    }
  };
  const label = [h("code", visible(name)), isRequired ? "" : " (optional)", schema.description && ` ${schema.description}`];
  return { name, read, node: field(label, control) };
}

function controlFor(schema, value) {
  const leftOut = schema.default === undefined ? "Left out" : `Left out, which means ${JSON.stringify(schema.default)}`;
  const choices = schema.type === "boolean" ? [true, false] : schema.enum;
  if (choices) {
    const option = (choice) => h("option", { value: JSON.stringify(choice), selected: choice === value }, String(choice));
    return { control: h("select", h("option", { value: "" }, leftOut), choices.map(option)), parse: parseJson };
  }
  const isText = schema.type === "string";
  const text = isText ? String(value ?? "") : (asJson(value) ?? "");
  const attributes = { placeholder: leftOut, spellcheck: "false", autocomplete: "off" };
  const isOneLine = ["string", "integer", "number"].includes(schema.type) && text.length <= ONE_LINE_CHARS && !/[\r\n]/.test(text);
  const control = isOneLine
    ? h("input.code", { ...attributes, value: text })
    : h("textarea.code", { ...attributes, rows: Math.min(text.split("\n").length + 1, MAX_ROWS) }, text);
  return { control, parse: isText ? String : parseJson };
}
