import { evm } from "./evm.js";
import { contractSuite } from "./suite.js";

contractSuite(evm, { stream: 8, simulation: 20 });
