import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Properties;

/** Appends each table's change events to FOLDER/TABLE.json. Arguments: FOLDER, then the connector's settings as NAME=VALUE. */
public class Record {
  public static void main(String[] args) throws Exception {
    Properties settings = new Properties();
    settings.put("name", "record");
    settings.put("topic.prefix", "db");
    settings.put("offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore");
    for (int i = 1; i < args.length; i++) {
      String[] pair = args[i].split("=", 2);
      settings.put(pair[0], pair[1]);
    }
    DebeziumEngine.create(Json.class).using(settings).notifying(event -> {
      String table = event.destination().substring(event.destination().lastIndexOf('.') + 1);
      try {
        if (event.value() != null) {
          Files.writeString(Path.of(args[0], table + ".json"), event.value() + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        }
      } catch (Exception e) {
        throw new RuntimeException(e);
      }
      if (table.equals("finished")) {
        Runtime.getRuntime().halt(0);
      }
    }).using((success, message, error) -> {
      System.err.println(message);
      Runtime.getRuntime().halt(1);
    }).build().run();
  }
}
