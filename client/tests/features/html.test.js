import assert from "node:assert/strict";
import { test } from "node:test";
import { html, listHtml } from "../../compiled/runtime/features/elements/index.js";

const NASTY = `"'><img src=x onerror=alert(1)>&`;
const SPELLED = "&#34;&#39;&#62;&#60;img src=x onerror=alert(1)&#62;&#38;";

test("a value stays text, between tags and in attributes", () => {
  assert.equal(
    String(html`<p title="a > ${NASTY}" lang='${NASTY}'>1 < ${NASTY}</p>`),
    `<p title="a > ${SPELLED}" lang='${SPELLED}'>1 < ${SPELLED}</p>`,
  );
  assert.equal(
    String(html`<p title="${html`<b>`}">${[html`<b>`, "<", 0, false, null]}`),
    '<p title="&#60;b&#62;"><b>&#60;0',
  );
  assert.equal(String(html`<input ${"checked"} ${false} aria-busy="${false}">`), '<input checked  aria-busy="false">');
  assert.equal(String(html`<a href="${" Java\nScript:alert(1)"}">`), '<a href="about:blank">');
});

test("a value where it could be code is refused", () => {
  for (const make of [
    (value) => html`<p title=${value}>`,
    (value) => html`<p title= ${value}>`,
    (value) => html`<p ${value}>`,
    (value) => html`<${value}>`,
    (value) => html`<p onClick="go('${value}')">`,
    (value) => html`<iframe srcdoc="${value}">`,
    (value) => html`<script>if (1 > 0) go("${value}")</script>`,
    (value) => html`<script src="${value}"></script>`,
    (value) => html`<style>p > b { color: ${value} }</style>`,
    (value) => html`<!-- <b> ${value} -->`,
  ]) {
    assert.throws(() => make("onfocus=alert(1)"), /^TypeError: html: /, String(make));
  }
});

test("a list takes one row as well as many, and asks for a key if there is no id", () => {
  const synced = { state: "success", data: { state: "confirmed", value: { code: 7n } } };
  const row = ({ code }) => html`${code}`;
  assert.match(
    String(listHtml(synced, { row, key: ({ code }) => code })),
    /<li data-key="7" data-state="confirmed">7</,
  );
  assert.throws(() => listHtml(synced, { row }), /give the view a key function/);
});

test("a list of bare values needs no key, although they repeat or are null", () => {
  const data = [0, null, 0].map((value) => ({ state: "confirmed", value }));
  const markup = String(listHtml({ state: "success", data }, { row: (value) => html`${value}` }));
  assert.deepEqual(markup.match(/(?<=data-key=")[^"]*/g), ["0#1", "null#1", "0#2"]);
});
