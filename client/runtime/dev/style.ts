/** A narrow page has no corner to spare, so there the closed overlay comes after its end. */
export const STYLE = `
:host { all: initial; }
aside {
  position: fixed; right: 8px; bottom: 8px; z-index: 2147483647; max-width: calc(100vw - 16px);
  border-radius: 10px; background: #1b1f27; color: #e8ebf1; box-shadow: 0 2px 12px #0005;
  font: 12px/1.4 ui-monospace, monospace; color-scheme: dark;
}
@media (max-width: 60rem) {
  :host { display: block; }
  aside:not(:has(section)) { position: static; max-width: none; border-radius: 0; box-shadow: none; }
}
p { display: flex; gap: 4px; justify-content: end; margin: 0; padding: 4px; }
button { padding: 5px 9px; border: 0; border-radius: 7px; background: #303746; color: inherit; font: inherit; cursor: pointer; }
[aria-checked="true"] { background: #ffc857; color: #1b1f27; }
section { box-sizing: border-box; width: 460px; max-width: 100%; max-height: 60vh; padding: 12px; overflow: auto; }
dl { display: flex; justify-content: space-between; margin: 0; }
dd { margin: 0; font-size: 16px; }
table { width: 100%; margin-top: 12px; border-collapse: collapse; table-layout: fixed; }
caption { font-weight: bold; text-align: left; }
th, td { padding: 3px 8px 3px 0; border-top: 1px solid #303746; text-align: left; vertical-align: top; overflow-wrap: anywhere; }
th:first-child { width: 50%; }
dt, th, small { color: #a9b2c3; font: inherit; }
small { display: block; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
`;
