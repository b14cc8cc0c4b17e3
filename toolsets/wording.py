"""Changes what a server says of itself, whichever server it is."""

from collections.abc import Mapping
from dataclasses import replace

from cuelab.toolsets.connection import Offer, ToolDefinition


def reworded(
    offer: Offer,
    instructions: str | None,
    descriptions: Mapping[str, str],
    parameters: Mapping[str, Mapping[str, str]],
) -> Offer:
    """The offer with these texts in place of the server's own. None keeps the server's instructions."""

    def reword(tool: ToolDefinition) -> ToolDefinition:
        schema = tool.schema
        if (texts := parameters.get(tool.name)) and "properties" in schema:
            properties = {
                name: {**spec, "description": texts[name]} if name in texts else spec
                for name, spec in schema["properties"].items()
            }
            schema = {**schema, "properties": properties}
        return ToolDefinition(tool.name, descriptions.get(tool.name, tool.description), schema)

    instructions = offer.instructions if instructions is None else instructions
    return replace(offer, tools=tuple(map(reword, offer.tools)), instructions=instructions)


def cued(offer: Offer, place: str, sentence: str) -> Offer:
    """The offer with the cue at the start of each tool's description, or of the instructions."""
    if place == "tool":
        tools = (replace(tool, description=f"{sentence} {tool.description}".strip()) for tool in offer.tools)
        return replace(offer, tools=tuple(tools))
    if place == "server":
        return replace(offer, instructions=f"{sentence} {offer.instructions}".strip())
    return offer
