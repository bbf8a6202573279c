"""The methods that a recipe has to beat. Each scores every item for a shopper."""
