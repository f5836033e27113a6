// All that is used of graphql-codegen. scripts/bundle-libraries.js puts its code into this file's compiled form.

export { plugin as typedDocuments } from "@graphql-codegen/typed-document-node";
export { plugin as operationTypes } from "@graphql-codegen/typescript-operations";
