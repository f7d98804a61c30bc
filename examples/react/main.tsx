import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./app.js";
import { connect } from "./sync/index.js";

const db = connect({
  url: location.origin,
  token: async () => (await fetch("/dev/token?sub=ana")).text(),
  onDeadLetter: ({ failure }) => alert(`Not saved: ${failure.message}`),
});

createRoot(document.getElementById("app") as HTMLElement).render(
  <StrictMode>
    <App db={db} />
  </StrictMode>,
);
