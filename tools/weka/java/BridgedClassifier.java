package weka.classifiers.clcentroid;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import weka.classifiers.AbstractClassifier;
import weka.core.AdditionalMeasureProducer;
import weka.core.Capabilities;
import weka.core.Capabilities.Capability;
import weka.core.Instance;
import weka.core.Instances;
import weka.core.Option;
import weka.core.Randomizable;
import weka.core.UnassignedDatasetException;
import weka.core.Utils;

/**
 * A Weka classifier whose work is done by clcentroid in Python. tools/weka/classes.py writes a
 * subclass for each classifier, which adds only its declarations and their bean properties.
 */
public abstract class BridgedClassifier extends AbstractClassifier
        implements Randomizable, AdditionalMeasureProducer {
    private static final long serialVersionUID = 1L;

    // How to run, as opposed to what to learn. They show in getOptions only when they are set.
    private static final Setting DEVICE = runSetting("device", Setting.Kind.TEXT, "",
            "The OpenCL device for training: gpu, cpu, or a number or name from `clcentroid devices`."
                    + " By default the best one.");
    private static final Setting JOBS = runSetting("jobs", Setting.Kind.WHOLE, "1",
            "The most cores, with a process on each for the nodes of psbml; -1: all."
                    + " By default 1: one process, which uses every core.");
    private static final List<Setting> RUN_SETTINGS = Arrays.asList(DEVICE, JOBS);

    // By name rather than in fields, so that saved models outlast a change of the options.
    private final HashMap<String, String> values = new HashMap<>();
    private TrainedModel model;

    abstract String registryName();

    abstract List<Setting> declaredSettings();

    /** The kinds of attribute and of class that it takes. */
    abstract List<Capability> declaredCapabilities();

    /** From Weka's names of the measures to clcentroid's. */
    abstract Map<String, String> measureNames();

    // Training and predicting

    @Override
    public Capabilities getCapabilities() {
        Capabilities capabilities = super.getCapabilities();
        capabilities.disableAll();
        declaredCapabilities().forEach(capabilities::enable);
        capabilities.enable(Capability.MISSING_CLASS_VALUES);
        capabilities.setMinimumNumberInstances(1);
        return capabilities;
    }

    @Override
    public void buildClassifier(Instances data) throws Exception {
        model = null;
        getCapabilities().testWithFail(data);
        model = TrainedModel.train(registryName(), getDevice(), getJobs(), declaredWords(), data);
    }

    @Override
    public boolean implementsMoreEfficientBatchPrediction() {
        return true;
    }

    @Override
    public double[][] distributionsForInstances(Instances data) throws Exception {
        return trained().distributions(data, data);
    }

    @Override
    public double[] distributionForInstance(Instance row) throws Exception {
        return trained().distributions(headerOf(row), Collections.singletonList(row))[0];
    }

    static Instances headerOf(Instance row) {
        if (row.dataset() == null) {
            throw new UnassignedDatasetException("The row has no data set to name its attributes");
        }
        return row.dataset();
    }

    // Looking at the model

    @Override
    public String toString() {
        return model == null ? registryName() + ": not trained yet" : model.toString();
    }

    @Override
    public Enumeration<String> enumerateMeasures() {
        return Collections.enumeration(measureNames().keySet());
    }

    @Override
    public double getMeasure(String name) {
        for (Map.Entry<String, String> measure : measureNames().entrySet()) {
            if (measure.getKey().equalsIgnoreCase(name)) {
                return model == null ? Double.NaN : model.measure(measure.getValue());
            }
        }
        throw new IllegalArgumentException(registryName() + " has no measure " + name);
    }

    TrainedModel trained() {
        if (model == null) {
            throw new IllegalStateException(registryName() + " is not trained yet");
        }
        return model;
    }

    // Options

    @Override
    public Enumeration<Option> listOptions() {
        List<Option> options = new ArrayList<>();
        allSettings().forEach(setting -> options.add(setting.describe()));
        options.addAll(Collections.list(super.listOptions()));
        return Collections.enumeration(options);
    }

    @Override
    public void setOptions(String[] words) throws Exception {
        for (Setting setting : allSettings()) {
            if (setting.kind == Setting.Kind.BASE) {
                String baseOptions = Utils.joinOptions(Utils.partitionOptions(words));
                set(setting, (setting.takeFrom(words) + " " + baseOptions).trim());
            } else {
                set(setting, setting.takeFrom(words));
            }
        }
        super.setOptions(words);
        Utils.checkForRemainingOptions(words);
    }

    @Override
    public String[] getOptions() {
        List<String> words = new ArrayList<>(Arrays.asList(super.getOptions()));
        for (Setting setting : RUN_SETTINGS) {
            if (!value(setting).equals(setting.byDefault)) {
                words.addAll(setting.words(value(setting)));
            }
        }
        words.addAll(declaredWords());
        return words.toArray(new String[0]);
    }

    public String getDevice() {
        return value(DEVICE);
    }

    public void setDevice(String device) {
        set(DEVICE, device);
    }

    public String deviceTipText() {
        return DEVICE.help;
    }

    public int getJobs() {
        return Integer.parseInt(value(JOBS));
    }

    public void setJobs(int jobs) {
        set(JOBS, jobs);
    }

    public String jobsTipText() {
        return JOBS.help;
    }

    String value(Setting setting) {
        return values.getOrDefault(setting.name, setting.byDefault);
    }

    void set(Setting setting, Object value) {
        values.put(setting.name, value.toString());
    }

    /** A base's options come last, after "--". */
    private List<String> declaredWords() {
        List<String> words = new ArrayList<>();
        List<String> baseOptions = Collections.emptyList();
        for (Setting setting : declaredSettings()) {
            if (setting.kind == Setting.Kind.BASE) {
                List<String> base = nameAndOptions(value(setting));
                words.addAll(setting.words(base.get(0)));
                baseOptions = base.subList(1, base.size());
            } else {
                words.addAll(setting.words(value(setting)));
            }
        }
        if (!baseOptions.isEmpty()) {
            words.add("--");
            words.addAll(baseOptions);
        }
        return words;
    }

    /** Text that cannot be split, as while it is being typed, is a name for training to refuse. */
    private static List<String> nameAndOptions(String base) {
        try {
            String[] words = Utils.splitOptions(base);
            return words.length == 0 ? Collections.singletonList(base) : Arrays.asList(words);
        } catch (Exception openQuotes) {
            return Collections.singletonList(base);
        }
    }

    private List<Setting> allSettings() {
        List<Setting> settings = new ArrayList<>(declaredSettings());
        settings.addAll(RUN_SETTINGS);
        return settings;
    }

    private static Setting runSetting(String name, Setting.Kind kind, String byDefault, String help) {
        return new Setting(name, kind, byDefault, name, help, help);
    }
}
