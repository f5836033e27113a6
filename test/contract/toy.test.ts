import { describe } from "vitest";
import { contractSuite } from "./suite.js";
import { toy } from "./toy/kit.js";

describe("with forks", () => contractSuite(toy(true)));
describe("where every block is final", () => contractSuite(toy(false), { stream: 2, simulation: 1 }));
