"""The actors that keep notes about a run in its log, and take no part in what happens."""

IMPORT = "import"
WHATIF = "whatif"
BOOKKEEPERS = (IMPORT, WHATIF)
REPRODUCE = "reproduce"
