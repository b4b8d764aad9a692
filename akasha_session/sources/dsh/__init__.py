"""DeepSeek Harness as a source: where its logs lie, and what their rows mean."""
