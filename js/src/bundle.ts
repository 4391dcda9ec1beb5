export { mountReport } from "./report";
export { render } from "./widget";
