// What the forms have in common: trimmed text, and a place to say what is wrong with it.

import { reasonFor } from "./wording.js";

/** Calls `act` with the form's fields. If it throws, the form says why. Otherwise its dialog, if it has one, closes. */
export function onSubmit(form, act) {
  form.onreset = () => complain(form);
  form.onsubmit = async (event) => {
    if (event.submitter?.formMethod === "dialog") return;
    event.preventDefault();
    try {
      await act(Object.fromEntries(Array.from(new FormData(form), ([name, text]) => [name, tidy(text)])));
      form.closest("dialog")?.close();
      complain(form);
    } catch (error) {
      complain(form, error);
    }
  };
}

/** Says what went wrong in the alert of `part`. With no error, clears that. */
export function complain(part, error) {
  part.querySelector("[role=alert]").textContent = error?.failure ? reasonFor(error.failure) : (error?.message ?? "");
}

export function openDialog(dialog, values = {}) {
  const form = dialog.querySelector("form");
  form.reset();
  for (const [name, value] of Object.entries(values)) form.elements[name].value = value;
  dialog.showModal();
}

export const tidy = (text) => text.replace(/\s+/g, " ").trim();

/** Throws if `name` is blank, or is one of `others`. */
export function checkName(what, name, others = []) {
  if (!name) throw new Error(`Enter a ${what}.`);
  if (others.some((other) => other?.toLowerCase() === name.toLowerCase())) {
    throw new Error(`The ${what} “${name}” is already in use.`);
  }
}
