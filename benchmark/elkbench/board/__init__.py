"""The leaderboard: where its entries are, how they rank, and how they are shown. No torch."""
