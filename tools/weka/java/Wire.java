package weka.classifiers.clcentroid;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import weka.core.Attribute;
import weka.core.Instance;
import weka.core.Instances;

/** What travels on the pipes. clcentroid/weka_bridge/protocol.py describes it. */
final class Wire {
    static final String VERSION = "1";

    private static final String GREETING = "clcentroid-weka-bridge ";
    private static final int END = -1;
    private static final int BLOCK_VALUES = 1 << 17;
    private static final int PIPE_BYTES = 1 << 16;

    /** Writes the fields of one request. */
    interface Request {
        void writeTo(Wire wire) throws IOException;
    }

    /** A status, and further fields to be taken in order. */
    static final class Reply {
        final String status;
        private final Deque<byte[]> fields;

        private Reply(Deque<byte[]> fields) {
            this.fields = fields;
            status = text();
        }

        boolean hasMore() {
            return !fields.isEmpty();
        }

        byte[] raw() {
            return fields.remove();
        }

        String text() {
            return new String(raw(), UTF_8);
        }
    }

    private final DataInputStream input;
    private final DataOutputStream output;

    Wire(Process process) {
        input = new DataInputStream(new BufferedInputStream(process.getInputStream()));
        output = new DataOutputStream(new BufferedOutputStream(process.getOutputStream(), PIPE_BYTES));
    }

    /** Python's version of the protocol. What a start-up script prints before it is skipped. */
    String readGreeting() throws IOException {
        String line;
        do {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            for (byte next; (next = input.readByte()) != '\n'; ) {
                bytes.write(next);
            }
            line = new String(bytes.toByteArray(), UTF_8);
        } while (!line.startsWith(GREETING));
        return line.substring(GREETING.length());
    }

    Reply exchange(Request request) throws IOException {
        request.writeTo(this);
        output.writeInt(END);
        output.flush();

        Deque<byte[]> fields = new ArrayDeque<>();
        for (int length; (length = input.readInt()) != END; ) {
            byte[] field = new byte[length];
            input.readFully(field);
            fields.add(field);
        }
        return new Reply(fields);
    }

    Wire raw(byte[] field) throws IOException {
        output.writeInt(field.length);
        output.write(field);
        return this;
    }

    Wire text(String text) throws IOException {
        return raw(text.getBytes(UTF_8));
    }

    Wire number(int number) throws IOException {
        return text(Integer.toString(number));
    }

    Wire words(List<String> words) throws IOException {
        number(words.size());
        for (String word : words) {
            text(word);
        }
        return this;
    }

    Wire table(Instances header, List<Instance> rows) throws IOException {
        text(header.relationName()).number(header.classIndex()).number(header.numAttributes());
        for (int i = 0; i < header.numAttributes(); i++) {
            Attribute attribute = header.attribute(i);
            text(attribute.name()).text(Attribute.typeToString(attribute)).words(labels(attribute));
        }
        int blockRows = Math.max(1, BLOCK_VALUES / (header.numAttributes() + 1));
        for (int start = 0; start < rows.size(); start += blockRows) {
            int end = Math.min(rows.size(), start + blockRows);
            raw(block(rows.subList(start, end), header.numAttributes()));
        }
        return this;
    }

    private static List<String> labels(Attribute attribute) {
        List<String> labels = new ArrayList<>();
        for (int i = 0; attribute.isNominal() && i < attribute.numValues(); i++) {
            labels.add(attribute.value(i));
        }
        return labels;
    }

    private static byte[] block(List<Instance> rows, int attributes) {
        ByteBuffer block = ByteBuffer.allocate(rows.size() * (attributes + 1) * Double.BYTES);
        for (Instance row : rows) {
            if (row.numAttributes() != attributes) {
                throw new IllegalArgumentException(
                        "a row has " + row.numAttributes() + " values for " + attributes + " attributes");
            }
            for (double value : row.toDoubleArray()) {
                block.putDouble(value);
            }
            block.putDouble(row.weight());
        }
        return block.array();
    }
}
