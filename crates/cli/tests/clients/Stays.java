import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.time.OffsetDateTime;

/** Stores rows with JDBC, and prints what it gets back of them and of their tables. */
class Stays {
    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            connection.createStatement().execute("""
                CREATE TABLE wards (id INT PRIMARY KEY);
                CREATE TABLE stays (id BIGSERIAL PRIMARY KEY, ward INT REFERENCES wards, day DATE,
                    seen TIMESTAMP, at TIMESTAMPTZ, fee NUMERIC(7,2));
                CREATE INDEX by_day ON stays (day, ward);
                INSERT INTO wards VALUES (1)""");
            connection.setAutoCommit(false);
            store(connection);
            connection.commit();
            describe(connection.getMetaData());
        }
    }

    static void store(Connection connection) throws SQLException {
        Date day = Date.valueOf("2024-03-14");
        PreparedStatement insert = connection.prepareStatement(
            "INSERT INTO stays (ward, day, seen, at, fee) VALUES (?, ?, ?, ?, ?)",
            Statement.RETURN_GENERATED_KEYS);
        // From the fifth on, the driver names the statement and uses binary formats.
        for (int count = 0; count < 8; count++) {
            insert.setInt(1, 1);
            insert.setDate(2, day);
            insert.setTimestamp(3, Timestamp.valueOf("2024-03-01 09:30:00"));
            insert.setObject(4, OffsetDateTime.parse("2024-03-01T09:30+01:00"));
            insert.setBigDecimal(5, new BigDecimal("10.5"));
            insert.addBatch();
        }
        insert.executeBatch();
        print("keys", insert.getGeneratedKeys(), "id");

        PreparedStatement query = connection.prepareStatement("SELECT * FROM stays WHERE day = ?");
        query.setDate(1, day);
        query.setFetchSize(3);
        ResultSet stay = query.executeQuery();
        stay.next();
        System.out.println("stay " + stay.getDate("day") + " " + stay.getTimestamp("seen") + " "
            + stay.getObject("at", OffsetDateTime.class) + " " + stay.getBigDecimal("fee"));
    }

    static void describe(DatabaseMetaData data) throws SQLException {
        print("tables", data.getTables(null, "public", "st%", new String[] {"TABLE"}), "TABLE_NAME");
        print("columns", data.getColumns(null, null, "stays", "%"), "COLUMN_NAME");
        print("types", data.getColumns(null, null, "stays", "%"), "TYPE_NAME");
        print("primary", data.getPrimaryKeys(null, null, "stays"), "COLUMN_NAME");
        print("refers to", data.getImportedKeys(null, null, "stays"), "PKTABLE_NAME");
        print("indexes", data.getIndexInfo(null, null, "stays", false, false), "INDEX_NAME");
    }

    static void print(String label, ResultSet rows, String column) throws SQLException {
        StringBuilder line = new StringBuilder(label);
        while (rows.next()) {
            line.append(' ').append(rows.getString(column));
        }
        System.out.println(line);
    }
}
