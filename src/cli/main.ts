#!/usr/bin/env node
import { Command } from "commander";

const program = new Command("chainloom");
await program.parseAsync();
