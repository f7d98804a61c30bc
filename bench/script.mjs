// What the scripts share. The last arguments of each are its client's folder, the server, a token and a project.
export { percentile, when } from "./survey/probe.mjs";

export const [folder, url, token, project_id] = process.argv.slice(-4);
const { connect } = await import(`${folder}/index.js`);

export const open = () => connect({ url, token: () => token, onDeadLetter: console.error });
