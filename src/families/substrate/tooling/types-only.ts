// Stands in for packages that are imported only for the types that they declare.
export {};
