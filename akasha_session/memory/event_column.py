"""SQL for the event type of a segment `g`."""

# A call without a result, and a summary without a checkpoint, never reached the surface.
EVENT = """coalesce(
    (SELECT type FROM entries WHERE session = g.session AND arrival = g.entry),
    CASE g.kind WHEN 'intent' THEN 'user/message' WHEN 'action' THEN 'tool/call'
                WHEN 'summary' THEN 'compaction/summary' ELSE 'assistant/message' END
) AS event"""
