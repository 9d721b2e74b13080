"""From an optimized graph to something that runs: layouts, steps, a memory plan, and native launches."""
