// Stores and finds dates with node-postgres, and prints what it gets back.
const { Pool } = require("pg");

async function main() {
  const pool = new Pool({ connectionString: process.argv[2] });
  const print = async (query, values) =>
    console.log(JSON.stringify((await pool.query(query, values)).rows[0]));
  const day = new Date(2024, 2, 14);
  await pool.query("CREATE TABLE calls (id SERIAL PRIMARY KEY, day DATE, at TIMESTAMPTZ)");
  await print("INSERT INTO calls (day, at) VALUES ($1, $2) RETURNING *", [
    day,
    new Date("2024-03-01T00:00:00.000Z"),
  ]);
  await print("SELECT COUNT(*) FROM calls WHERE day = $1 AND id = ANY($2)", [day, [1, 5]]);
  await pool.end();
}

main();
