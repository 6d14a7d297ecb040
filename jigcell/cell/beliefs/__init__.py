"""The default policy: a probability for each piece in each slot, which every verdict updates. Start at `policy`."""
