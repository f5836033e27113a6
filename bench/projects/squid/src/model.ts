import { BigIntColumn, IntColumn, StringColumn } from "@subsquid/typeorm-store";
import { Entity, PrimaryColumn } from "typeorm";

@Entity("transfers")
export class Transfer {
  @PrimaryColumn("text") id = "";
  @IntColumn() chainId = 0;
  @IntColumn() blockNumber = 0;
  @BigIntColumn() timestamp = 0n;
  @StringColumn() txHash = "";
  @StringColumn() fromId = "";
  @StringColumn() toId = "";
  @BigIntColumn() value = 0n;
}

@Entity("accounts")
export class Account {
  @PrimaryColumn("text") id = "";
  @BigIntColumn() balance = 0n;
  @IntColumn() transferCount = 0;
}
