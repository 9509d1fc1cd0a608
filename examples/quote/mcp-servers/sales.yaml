# The path is relative to the folder in which Gearbox was started.
transport: stdio
command: node
args: [examples/quote/sales-system.mjs]
