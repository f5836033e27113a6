// The message types that need no .proto file: those that CosmJS registers by default, and CosmWasm's. Its own list
// would load all of CosmJS, where this loads a module when one of its messages is first read.

import { Registry, type TsProtoGeneratedType } from "@cosmjs/proto-signing/build/registry.js";
import { Coin } from "cosmjs-types/cosmos/base/v1beta1/coin.js";
import { lazyRequire } from "../../../common/lazy-require.js";

const BUILT_IN = {
  "cosmos.authz.v1beta1": "Exec Grant Revoke",
  "cosmos.bank.v1beta1": "MultiSend Send",
  "cosmos.distribution.v1beta1":
    "FundCommunityPool SetWithdrawAddress WithdrawDelegatorReward WithdrawValidatorCommission",
  "cosmos.feegrant.v1beta1": "GrantAllowance RevokeAllowance",
  "cosmos.gov.v1": "Deposit SubmitProposal UpdateParams Vote VoteWeighted",
  "cosmos.gov.v1beta1": "Deposit SubmitProposal Vote VoteWeighted",
  "cosmos.group.v1": `CreateGroup CreateGroupPolicy CreateGroupWithPolicy Exec LeaveGroup SubmitProposal Vote
    WithdrawProposal UpdateGroupAdmin UpdateGroupMembers UpdateGroupMetadata UpdateGroupPolicyAdmin
    UpdateGroupPolicyDecisionPolicy UpdateGroupPolicyMetadata`,
  "cosmos.staking.v1beta1":
    "BeginRedelegate CancelUnbondingDelegation CreateValidator Delegate EditValidator Undelegate",
  "cosmos.vesting.v1beta1": "CreateVestingAccount",
  "cosmwasm.wasm.v1": "ClearAdmin ExecuteContract InstantiateContract MigrateContract StoreCode UpdateAdmin",
  "ibc.applications.transfer.v1": "Transfer",
  "ibc.core.channel.v1": `Acknowledgement RecvPacket Timeout TimeoutOnClose ChannelCloseConfirm ChannelCloseInit
    ChannelOpenAck ChannelOpenConfirm ChannelOpenInit ChannelOpenTry`,
  "ibc.core.client.v1": "CreateClient SubmitMisbehaviour UpdateClient UpgradeClient",
  "ibc.core.connection.v1": "ConnectionOpenAck ConnectionOpenConfirm ConnectionOpenInit ConnectionOpenTry",
};

export function createRegistry(): Registry {
  const registry = new Registry([[Coin.typeUrl, Coin]]);
  for (const [packageName, names] of Object.entries(BUILT_IN)) {
    const load = lazyRequire<Record<string, TsProtoGeneratedType>>(
      `cosmjs-types/${packageName.replaceAll(".", "/")}/tx`,
    );
    for (const name of names.split(/\s+/).map((stem) => `Msg${stem}`)) {
      const type = new Proxy({} as TsProtoGeneratedType, { get: (_, key) => Reflect.get(load()[name], key) });
      registry.register(`/${packageName}.${name}`, type);
    }
  }
  return registry;
}
