"""The protocols of other people's chat front ends. Each is a view of the journal."""
