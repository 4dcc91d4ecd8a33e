package weka.classifiers.clcentroid;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import weka.core.Option;
import weka.core.SelectedTag;
import weka.core.Tag;
import weka.core.Utils;

/** One option as Python declares it. Values are text; Python checks their ranges when training. */
final class Setting {
    enum Kind {
        SWITCH(""),
        WHOLE(" <integer>"),
        REAL(" <number>"),
        TEXT(" <text>"),
        CHOICE(" <choice>"),
        BASE(" <name>");

        private final String placeholder;

        Kind(String placeholder) {
            this.placeholder = placeholder;
        }
    }

    final String name;
    final Kind kind;
    final String byDefault;
    final String help;
    private final String flagHelp;
    private final List<String> flags; // without their dash; the first is the one shown
    private final Tag[] choices;

    Setting(String name, Kind kind, String byDefault, String flags, String help, String flagHelp, String... choices) {
        this.name = name;
        this.kind = kind;
        this.byDefault = byDefault;
        this.flags = Arrays.asList(flags.split(" "));
        this.help = help;
        this.flagHelp = flagHelp;
        this.choices = new Tag[choices.length];
        Arrays.setAll(this.choices, i -> new Tag(i, choices[i], choices[i], false));
    }

    Option describe() {
        String flag = flags.get(0);
        return new Option("\t" + flagHelp, flag, kind == Kind.SWITCH ? 0 : 1, "-" + flag + kind.placeholder);
    }

    /** Removes this option from a command line, and returns its value. */
    String takeFrom(String[] words) throws Exception {
        for (String flag : flags) {
            if (kind == Kind.SWITCH && Utils.getFlag(flag, words)) {
                return String.valueOf(!Boolean.parseBoolean(byDefault));
            }
            if (kind != Kind.SWITCH && Utils.getOptionPos(flag, words) >= 0) {
                return checked(Utils.getOption(flag, words));
            }
        }
        return byDefault;
    }

    /** The words that give this value on a command line. */
    List<String> words(String value) {
        String flag = "-" + flags.get(0);
        if (kind != Kind.SWITCH && !(value.isEmpty() && byDefault.isEmpty())) {
            return Arrays.asList(flag, value);
        }
        return value.equals(byDefault) ? Collections.emptyList() : Collections.singletonList(flag);
    }

    SelectedTag tag(String value) {
        for (Tag choice : choices) {
            if (choice.getReadable().equalsIgnoreCase(value)) {
                return new SelectedTag(choice.getID(), choices);
            }
        }
        throw refusal("one of " + Tag.toOptionList(choices), value);
    }

    private String checked(String value) {
        try {
            switch (kind) {
                case WHOLE:
                    return String.valueOf(Integer.parseInt(value));
                case REAL:
                    return String.valueOf(Double.parseDouble(value));
                case CHOICE:
                    return tag(value).getSelectedTag().getReadable();
                default:
                    return value;
            }
        } catch (NumberFormatException error) {
            throw refusal(kind == Kind.WHOLE ? "a whole number of 32 bits" : "a number", value);
        }
    }

    private IllegalArgumentException refusal(String wanted, String value) {
        return new IllegalArgumentException("-" + flags.get(0) + " needs " + wanted + ", not '" + value + "'");
    }
}
