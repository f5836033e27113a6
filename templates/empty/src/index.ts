// Handlers are exported from here.
