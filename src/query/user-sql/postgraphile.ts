// All that is used of PostGraphile. scripts/bundle-libraries.js puts its code into this file's compiled form.

export { makeSchema } from "postgraphile";
export { execute, isSafeError } from "postgraphile/grafast";
export { PostGraphileAmberPreset } from "postgraphile/presets/amber";
export { PostGraphileConnectionFilterPreset } from "postgraphile-plugin-connection-filter";
