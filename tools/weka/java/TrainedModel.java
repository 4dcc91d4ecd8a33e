package weka.classifiers.clcentroid;

import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.util.HashMap;
import java.util.List;
import weka.core.Instance;
import weka.core.Instances;
import weka.core.WekaException;

/** A clcentroid model file, which any Python process can be asked to use. It never changes. */
final class TrainedModel implements Serializable {
    private static final long serialVersionUID = 1L;

    private final int classes; // 1 for a numeric class
    private final String key;
    private final byte[] file;
    private final String text;
    private final HashMap<String, Double> measures = new HashMap<>();

    private TrainedModel(int classes, Wire.Reply reply) {
        this.classes = classes;
        key = reply.text();
        file = reply.raw();
        text = reply.text();
        while (reply.hasMore()) {
            measures.put(reply.text(), Double.valueOf(reply.text()));
        }
    }

    static TrainedModel train(String name, String device, int jobs, List<String> options, Instances data)
            throws Exception {
        int classes = data.numClasses();
        Wire.Request request =
                wire -> wire.text("train").text(name).text(device).number(jobs).words(options).table(data, data);
        return new TrainedModel(classes, checked(ProcessPool.converse(python -> python.exchange(request))));
    }

    double[][] distributions(Instances header, List<Instance> rows) throws Exception {
        Wire.Reply reply = ask(wire -> wire.text("predict").text(key).table(header, rows));
        return matrix(reply, rows.size(), classes);
    }

    /** The lower and the upper bound for each row. */
    double[][] intervals(Instances header, List<Instance> rows, double coverage) throws Exception {
        String share = Double.toString(coverage);
        Wire.Reply reply = ask(wire -> wire.text("intervals").text(key).text(share).table(header, rows));
        return matrix(reply, rows.size(), 2);
    }

    String graph() throws Exception {
        return ask(wire -> wire.text("graph").text(key)).text();
    }

    double measure(String name) {
        return measures.getOrDefault(name, Double.NaN);
    }

    @Override
    public String toString() {
        return text;
    }

    /** The file travels only to a process that does not know the model. */
    private Wire.Reply ask(Wire.Request request) throws Exception {
        return checked(ProcessPool.converse(python -> {
            Wire.Reply reply = python.exchange(request);
            if (!reply.status.equals("unknown")) {
                return reply;
            }
            Wire.Reply loaded = python.exchange(wire -> wire.text("load").raw(file));
            return loaded.status.equals("ok") ? python.exchange(request) : loaded;
        }));
    }

    private static double[][] matrix(Wire.Reply reply, int rows, int columns) {
        double[][] matrix = new double[rows][columns];
        for (int row = 0; reply.hasMore(); ) {
            DoubleBuffer block = ByteBuffer.wrap(reply.raw()).asDoubleBuffer();
            while (block.hasRemaining()) {
                block.get(matrix[row++]);
            }
        }
        return matrix;
    }

    private static Wire.Reply checked(Wire.Reply reply) throws WekaException {
        if (!reply.status.equals("ok")) {
            throw new WekaException("clcentroid: " + reply.text());
        }
        return reply;
    }
}
