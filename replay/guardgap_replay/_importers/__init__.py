"""The formats that `import` reads. Each is a plugin in the group `guardgap.importers`."""
