// java -cp /usr/share/java/postgresql.jar Sale.java 'jdbc:postgresql://localhost/shop?user=app'
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;

public final class Sale {
    public static void main(String[] args) throws SQLException {
        try (Connection conn = DriverManager.getConnection(args[0])) {
            conn.setAutoCommit(false);

            // The message commits, or not, with whatever else the transaction does.
            try (PreparedStatement send = conn.prepareStatement("SELECT dbq.enq_sales(?, ?, ?)")) {
                send.setString(1, "Jones");
                send.setString(2, "radio");
                send.setBigDecimal(3, new BigDecimal("39.95"));
                send.execute();
            }
            conn.commit();

            // An exception before this commit leaves the message in the queue.
            String query = "SELECT customer, item, price FROM dbq.deq_sales(wait => '5 s')";
            try (PreparedStatement take = conn.prepareStatement(query);
                ResultSet sale = take.executeQuery()) {
                while (sale.next()) {
                    System.out.printf("%s bought a %s for %s%n", sale.getString("customer"),
                        sale.getString("item"), sale.getBigDecimal("price"));
                }
            }
            conn.commit();
        }
    }
}
