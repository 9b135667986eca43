"""Each feature is a function that fills a `Part` from its `Choices`.

It may make a program that clang rejects. If clang accepts it, the probes' values must be right,
whichever other features the program has.
"""

from differential.features import declarations, inputs, pragmas, processors, shared_data

# By the shortcut of wavecc that they try to mislead.
BY_TOPIC = {
    "cache": inputs.FEATURES,
    "precompiled pragmas": pragmas.FEATURES,
    "precompiled declarations": declarations.FEATURES,
    "shared front ends": processors.FEATURES,
    "units": shared_data.FEATURES,
}
TOPICS = {feature: topic for topic, features in BY_TOPIC.items() for feature in features}
ALL = tuple(TOPICS)
