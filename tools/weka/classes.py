"""The Java class of a classifier, written from its declarations."""

import json
import re
from typing import Any, NamedTuple

from clcentroid import BaseOption, Classifier, ClcentroidError, Option
from clcentroid.core.classifier import capabilities_of, gives_intervals
from clcentroid.core.options import declared_options
from clcentroid.core.registry import classifier_class
from clcentroid.models.tree.j48 import TreeClassifier

JAVA_PACKAGE = "weka.classifiers.clcentroid"

# The classifiers on offer, and their measures, which the Experimenter asks for before training.
# psbml passes on those of its base; one that the base lacks is missing in the results.
OFFERED = {
    "cooperative": ["centroids"],
    "single": ["centroids"],
    "stepwise": ["centroids"],
    "sads": ["leaves", "nodes", "base_models"],
    "mads": ["leaves", "nodes", "base_models"],
    "psbml": ["hard_rows", "epoch", "centroids", "leaves", "nodes", "base_models"],
}

# What Weka's command line, AbstractClassifier and BridgedClassifier use already.
TAKEN_FLAGS = frozenset(
    """
    h help synopsis info t T c x no-cv force-batch-training split-percentage preserve-order s m
    continue-iterating clean-up toggle l d v o output-models-for-training-splits
    do-not-output-per-class-statistics k classifications p distribution r z g xml threshold-file
    threshold-label no-predictions output-debug-info do-not-check-capabilities num-decimal-places
    batch-size device jobs
    """.split()  # noqa: SIM905 - a list of these would take a page
)
_TAKEN_PROPERTIES = frozenset(
    {"BatchSize", "Capabilities", "Class", "Debug", "DoNotCheckCapabilities", "Options", "Revision"}
)

_CAPABILITIES = {
    "numeric": ["NUMERIC_ATTRIBUTES", "DATE_ATTRIBUTES"],
    "nominal": ["NOMINAL_ATTRIBUTES"],
    "missing_values": ["MISSING_VALUES"],
    "nominal_class": ["NOMINAL_CLASS", "UNARY_CLASS"],
    "numeric_class": ["NUMERIC_CLASS"],
}


class _Kind(NamedTuple):
    name: str  # in Setting.Kind
    java_type: str
    from_text: str = "value({setting})"
    to_text: str = "value"


_BY_TYPE = {
    bool: _Kind("SWITCH", "boolean", "Boolean.parseBoolean(value({setting}))"),
    int: _Kind("WHOLE", "int", "Integer.parseInt(value({setting}))"),
    float: _Kind("REAL", "double", "Double.parseDouble(value({setting}))"),
    str: _Kind("TEXT", "String"),
}
_BASE = _Kind("BASE", "String")
_CHOICE = _Kind(
    "CHOICE",
    "SelectedTag",
    "{setting}.tag(value({setting}))",
    "value.getSelectedTag().getReadable()",
)

_CLASS = """\
// Written by tools/weka/classes.py from the declarations of {name}.
package {package};

import java.util.*;
import weka.classifiers.IntervalEstimator;
import weka.core.*;
import weka.core.Capabilities.Capability;

public class {java_name} extends BridgedClassifier{interfaces} {{
    private static final long serialVersionUID = 1L;

    public static void main(String[] words) {{
        runClassifier(new {java_name}(), words);
    }}

    public String globalInfo() {{
        return {info};
    }}

    @Override
    String registryName() {{
        return "{name}";
    }}

    @Override
    List<Setting> declaredSettings() {{
        return Arrays.asList({settings});
    }}

    @Override
    List<Capability> declaredCapabilities() {{
        return Arrays.asList({capabilities});
    }}

    @Override
    Map<String, String> measureNames() {{
        Map<String, String> names = new LinkedHashMap<>();{measures}
        return names;
    }}
{members}}}
"""

_PROPERTY = """
    private static final Setting {setting} = new Setting(
            {arguments});

    public {kind.java_type} get{title}() {{
        return {from_text};
    }}

    public void set{title}({kind.java_type} value) {{
        set({setting}, {kind.to_text});
    }}

    public String {bean}TipText() {{
        return {setting}.help;
    }}
"""

_GRAPH = """
    @Override
    public int graphType() {
        return Drawable.TREE;
    }

    @Override
    public String graph() throws Exception {
        return trained().graph();
    }
"""

_INTERVALS = """
    @Override
    public double[][] predictIntervals(Instance row, double coverage) throws Exception {
        return trained().intervals(headerOf(row), Collections.singletonList(row), coverage);
    }
"""


def java_name(name: str) -> str:
    """naive-bayes and min_subset become NaiveBayes and MinSubset."""
    return "".join(part[:1].upper() + part[1:] for part in re.split(r"[-_.]", name))


def java_class(name: str) -> str:
    classifier = classifier_class(name)
    options = list(declared_options(classifier).values())
    _refuse_clashes(name, options)
    is_tree, has_intervals = issubclass(classifier, TreeClassifier), gives_intervals(classifier)
    interfaces = ["WeightedInstancesHandler"] * classifier.capabilities.weights
    interfaces += ["Drawable"] * is_tree + ["IntervalEstimator"] * has_intervals
    return _CLASS.format(
        name=name,
        package=JAVA_PACKAGE,
        java_name=java_name(name),
        interfaces=f" implements {', '.join(interfaces)}" if interfaces else "",
        info=_literal(_info(name, classifier)),
        settings=", ".join(map(_constant, options)),
        capabilities=", ".join(_capabilities(classifier)),
        measures="".join(
            f'\n        names.put("measure{java_name(measure)}", "{measure}");'
            for measure in OFFERED.get(name, [])
        ),
        members="".join(map(_property, options)) + _GRAPH * is_tree + _INTERVALS * has_intervals,
    )


def _info(name: str, classifier: type[Classifier]) -> str:
    # Weka shows the text up to its first full stop, which must not be the one in "C4.5".
    summary = re.sub(r"\.(?=\d)", "\N{ONE DOT LEADER}", classifier.summary())
    return f"{summary}\n\nThis runs clcentroid's {name} in Python."


def _refuse_clashes(name: str, options: list[Option[Any]]) -> None:
    taken = set(TAKEN_FLAGS)
    for option in options:
        if clash := taken.intersection(_flags(option)):
            raise ClcentroidError(
                f"the option {option.name} of {name} has the flag -{min(clash)}, "
                "which is taken in Weka"
            )
        if java_name(option.name) in _TAKEN_PROPERTIES:
            raise ClcentroidError(f"the option {option.name} of {name} hides a property of Weka's")
        taken.update(_flags(option))


def _flags(option: Option[Any]) -> list[str]:
    """All get one dash in Weka, which reads no further than the first word that has two."""
    return [flag.lstrip("-") for flag in option.flags]


def _capabilities(classifier: type[Classifier]) -> list[str]:
    declared = capabilities_of(classifier)
    able = [names for ours, names in _CAPABILITIES.items() if getattr(declared, ours)]
    return [f"Capability.{name}" for names in able for name in names]


def _property(option: Option[Any]) -> str:
    kind, setting, title = _kind(option), _constant(option), java_name(option.name)
    default = str(option.default).lower() if option.is_switch else str(option.default)
    texts = [default, " ".join(_flags(option)), _tip(option), _flag_help(option), *option.choices]
    arguments = [_literal(option.name), f"Setting.Kind.{kind.name}", *map(_literal, texts)]
    return _PROPERTY.format(
        kind=kind,
        setting=setting,
        title=title,
        bean=title if title[:2].isupper() and title[1:] else title[0].lower() + title[1:],
        arguments=",\n            ".join(arguments),
        from_text=kind.from_text.format(setting=setting),
    )


def _kind(option: Option[Any]) -> _Kind:
    if isinstance(option, BaseOption):
        return _BASE
    return _CHOICE if option.choices else _BY_TYPE[type(option.default)]


def _constant(option: Option[Any]) -> str:
    return f"{option.name.upper()}_OPTION"


def _tip(option: Option[Any]) -> str:
    if isinstance(option, BaseOption):
        return f"{option.help} (a clcentroid name and its options, such as: single -particles 50)"
    if isinstance(option.default, bool | str):
        return option.help
    return f"{option.help} ({option.allowed})"


def _flag_help(option: Option[Any]) -> str:
    if option.is_switch:
        return f"do not {option.help}" if option.default else option.help
    allowed = option.allowed
    if isinstance(option, BaseOption):
        allowed = "a clcentroid name, whose options follow --"
    default = "none" if option.default == "" else option.default
    return f"{option.help}\n\t({allowed}; default: {default})"


def _literal(text: str) -> str:
    return json.dumps(text)  # JSON's escapes are all Java's too
