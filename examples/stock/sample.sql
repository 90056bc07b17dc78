BEGIN;
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price_cents INTEGER NOT NULL);
CREATE TABLE stock (product_id INTEGER NOT NULL REFERENCES products, warehouse TEXT NOT NULL, quantity INTEGER NOT NULL);

-- The first id is too large for a JavaScript number, and still crosses the bridge unchanged.
INSERT INTO products VALUES
  (9007199254740993, 'Walking boots', 12900),
  (2, 'Rain jacket', 8950),
  (3, 'Head torch', 2400),
  (4, 'Two-person tent', 21900);
INSERT INTO stock VALUES
  (9007199254740993, 'north', 14),
  (9007199254740993, 'south', 3),
  (2, 'north', 0),
  (2, 'south', 22),
  (3, 'north', 120),
  (4, 'south', 2);
COMMIT;
