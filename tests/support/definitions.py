"""Read the definitions of a recorded block with short names."""


def sources(seen):
    """Such as `{"active": "customers"}`."""
    return {
        seen.short(each.dataset): " ".join(sorted(map(seen.short, each.outputs[each.dataset].sources)))
        for each in seen.observation.definitions
    }


def edges(seen, name):
    """Such as `customers.email > active.email`, or `customers.vip FILTER active`."""
    (definition,) = [each for each in seen.observation.definitions if seen.short(each.dataset) == name]
    found = set()
    for edge in definition.columns:
        how = ">" if edge.type == "DIRECT" else edge.subtype
        target = ".".join(filter(None, [seen.short(edge.target), edge.target_column]))
        found.add(f"{seen.short(edge.source)}.{edge.source_column} {how} {target}")
    return found
