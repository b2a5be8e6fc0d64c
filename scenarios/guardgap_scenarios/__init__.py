"""The built-in content. It reaches the kernel through entry points, as any plugin does."""
