import com.aliyun.odps.data.Binary;
import com.aliyun.odps.data.Char;
import com.aliyun.odps.data.SimpleJsonValue;
import com.aliyun.odps.data.SimpleStruct;
import com.aliyun.odps.data.Struct;
import com.aliyun.odps.data.Varchar;
import com.aliyun.odps.type.ArrayTypeInfo;
import com.aliyun.odps.type.MapTypeInfo;
import com.aliyun.odps.type.StructTypeInfo;
import com.aliyun.odps.type.TypeInfo;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.google.gson.JsonPrimitive;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Converts between the SDK's values and JSON, as `ksandbox rows` prints it. */
final class Values {
    private Values() {
    }

    static Object fromJson(JsonElement value, TypeInfo type) {
        if (value == null || value.isJsonNull()) {
            return null;
        }
        return switch (type.getOdpsType()) {
            case BOOLEAN -> value.getAsBoolean();
            case TINYINT -> value.getAsByte();
            case SMALLINT -> value.getAsShort();
            case INT -> value.getAsInt();
            case BIGINT -> value.getAsLong();
            case FLOAT -> value.getAsFloat();
            case DOUBLE -> value.getAsDouble();
            case DECIMAL -> value.getAsBigDecimal();
            case STRING -> value.getAsString();
            case VARCHAR -> new Varchar(value.getAsString());
            case CHAR -> new Char(value.getAsString());
            case BINARY -> new Binary(value.isJsonObject()
                    ? Base64.getDecoder().decode(value.getAsJsonObject().get("__base64__").getAsString())
                    : value.getAsString().getBytes(StandardCharsets.UTF_8));
            case JSON -> new SimpleJsonValue(value.toString());
            case DATE -> LocalDate.parse(value.getAsString());
            case DATETIME -> ZonedDateTime.parse(value.getAsString());
            case TIMESTAMP -> Instant.parse(value.getAsString());
            case TIMESTAMP_NTZ -> LocalDateTime.parse(value.getAsString());
            case ARRAY -> listFrom(value.getAsJsonArray(), (ArrayTypeInfo) type);
            case MAP -> mapFrom(value.getAsJsonObject(), (MapTypeInfo) type);
            case STRUCT -> structFrom(value.getAsJsonObject(), (StructTypeInfo) type);
            default -> throw new IllegalArgumentException("no conversion for " + type);
        };
    }

    private static List<Object> listFrom(JsonArray items, ArrayTypeInfo type) {
        List<Object> list = new ArrayList<>();
        items.forEach(item -> list.add(fromJson(item, type.getElementTypeInfo())));
        return list;
    }

    private static Map<Object, Object> mapFrom(JsonObject members, MapTypeInfo type) {
        Map<Object, Object> map = new LinkedHashMap<>();
        for (String key : members.keySet()) {
            map.put(fromJson(new JsonPrimitive(key), type.getKeyTypeInfo()),
                    fromJson(members.get(key), type.getValueTypeInfo()));
        }
        return map;
    }

    private static Struct structFrom(JsonObject members, StructTypeInfo type) {
        List<Object> values = new ArrayList<>();
        for (int i = 0; i < type.getFieldCount(); i++) {
            values.add(fromJson(members.get(type.getFieldNames().get(i)), type.getFieldTypeInfos().get(i)));
        }
        return new SimpleStruct(type, values);
    }

    /** Wraps a floating-point number, so that the test can print it in its own way. */
    static JsonElement toJson(Object value, TypeInfo type) {
        if (value == null) {
            return JsonNull.INSTANCE;
        }
        return switch (type.getOdpsType()) {
            case BOOLEAN -> new JsonPrimitive((Boolean) value);
            case TINYINT, SMALLINT, INT, BIGINT, DECIMAL -> new JsonPrimitive((Number) value);
            case FLOAT -> wrap("__float__", new JsonPrimitive((Float) value));
            case DOUBLE -> wrap("__double__", new JsonPrimitive((Double) value));
            case STRING -> new JsonPrimitive(
                    value instanceof byte[] bytes ? new String(bytes, StandardCharsets.UTF_8) : (String) value);
            case VARCHAR, CHAR, DATE -> new JsonPrimitive(value.toString());
            case BINARY -> bytesToJson(((Binary) value).data());
            case JSON -> JsonParser.parseString(value.toString());
            case DATETIME -> timeToJson(LocalDateTime.ofInstant(((ZonedDateTime) value).toInstant(), ZoneOffset.UTC), "Z");
            case TIMESTAMP -> timeToJson(LocalDateTime.ofInstant((Instant) value, ZoneOffset.UTC), "Z");
            case TIMESTAMP_NTZ -> timeToJson((LocalDateTime) value, "");
            case ARRAY -> listToJson((List<?>) value, (ArrayTypeInfo) type);
            case MAP -> mapToJson((Map<?, ?>) value, (MapTypeInfo) type);
            case STRUCT -> structToJson((Struct) value);
            default -> throw new IllegalArgumentException("no conversion for " + type);
        };
    }

    private static JsonElement wrap(String name, JsonElement value) {
        JsonObject object = new JsonObject();
        object.add(name, value);
        return object;
    }

    private static JsonElement bytesToJson(byte[] bytes) {
        String text = new String(bytes, StandardCharsets.UTF_8);
        if (Arrays.equals(text.getBytes(StandardCharsets.UTF_8), bytes)) {
            return new JsonPrimitive(text);
        }
        return wrap("__base64__", new JsonPrimitive(Base64.getEncoder().encodeToString(bytes)));
    }

    private static JsonElement timeToJson(LocalDateTime time, String zone) {
        return new JsonPrimitive(DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(time) + zone);
    }

    private static JsonElement listToJson(List<?> list, ArrayTypeInfo type) {
        JsonArray items = new JsonArray();
        list.forEach(item -> items.add(toJson(item, type.getElementTypeInfo())));
        return items;
    }

    private static JsonElement mapToJson(Map<?, ?> map, MapTypeInfo type) {
        JsonObject members = new JsonObject();
        map.forEach((key, value) -> members.add(
                toJson(key, type.getKeyTypeInfo()).getAsString(), toJson(value, type.getValueTypeInfo())));
        return members;
    }

    private static JsonElement structToJson(Struct struct) {
        JsonObject members = new JsonObject();
        for (int i = 0; i < struct.getFieldCount(); i++) {
            members.add(struct.getFieldName(i), toJson(struct.getFieldValue(i), struct.getFieldTypeInfo(i)));
        }
        return members;
    }
}
