-- The latest value of each measurement for each patient, beside the one before.
SELECT person_id, concept_name, measurement_date, value_as_number, value_as_number - previous AS change
FROM (
  SELECT m.*, ROW_NUMBER() OVER newest AS place, LEAD(value_as_number) OVER newest AS previous
  FROM measurement m WHERE value_as_number IS NOT NULL
  WINDOW newest AS (PARTITION BY person_id, measurement_concept_id ORDER BY measurement_date DESC, measurement_id DESC)
) ranked JOIN concept ON concept_id = measurement_concept_id
WHERE place = 1;

-- The same, for one measurement.
SELECT DISTINCT ON (person_id) person_id, measurement_date, value_as_number
FROM measurement WHERE measurement_concept_id = 3025315
ORDER BY person_id, measurement_date DESC, measurement_id DESC;

-- Readmission within 30 days, by the kind of visit and the decade.
WITH stays AS (
  SELECT visit_concept_id, EXTRACT(YEAR FROM visit_start_date)::int / 10 * 10 AS decade,
    LEAD(visit_start_date) OVER (PARTITION BY person_id ORDER BY visit_start_date, visit_occurrence_id)
      - visit_end_date AS gap
  FROM visit_occurrence
)
SELECT visit_concept_id, decade, COUNT(*) AS stays, COUNT(*) FILTER (WHERE gap BETWEEN 0 AND 30) AS readmitted,
  ROUND(100.0 * COUNT(*) FILTER (WHERE gap BETWEEN 0 AND 30) / COUNT(*), 1) AS percent
FROM stays GROUP BY ROLLUP (visit_concept_id, decade);

-- Eras: exposures to one drug that overlap, or lie at most 30 days apart.
WITH marked AS (
  SELECT *, CASE WHEN drug_exposure_start_date <= 30 + MAX(drug_exposure_end_date) OVER earlier THEN 0 ELSE 1 END AS is_new
  FROM drug_exposure
  WINDOW earlier AS (PARTITION BY person_id, drug_concept_id ORDER BY drug_exposure_start_date, drug_exposure_id
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), numbered AS (
  SELECT *, SUM(is_new) OVER (PARTITION BY person_id, drug_concept_id ORDER BY drug_exposure_start_date, drug_exposure_id) AS era
  FROM marked
)
SELECT person_id, drug_concept_id, MIN(drug_exposure_start_date), MAX(drug_exposure_end_date), COUNT(*)
FROM numbered GROUP BY person_id, drug_concept_id, era;

-- Eras of conditions, by counting starts against all events.
WITH spans AS (
  SELECT person_id, condition_concept_id AS concept, condition_start_date AS starts,
    COALESCE(condition_end_date, condition_start_date + 1) AS ends
  FROM condition_occurrence
), events AS (
  SELECT person_id, concept, starts AS day, -1 AS kind,
    ROW_NUMBER() OVER (PARTITION BY person_id, concept ORDER BY starts) AS started
  FROM spans
  UNION ALL SELECT person_id, concept, ends + 30, 1, NULL FROM spans
), era_ends AS (
  SELECT person_id, concept, day - 30 AS ends FROM (
    SELECT *, MAX(started) OVER (PARTITION BY person_id, concept ORDER BY day, kind, started ROWS UNBOUNDED PRECEDING) AS so_far,
      ROW_NUMBER() OVER (PARTITION BY person_id, concept ORDER BY day, kind, started) AS place
    FROM events
  ) counted WHERE 2 * so_far = place
)
SELECT person_id, concept, MIN(starts), ends, COUNT(*) FROM (
  SELECT s.person_id, s.concept, s.starts, MIN(e.ends) AS ends
  FROM spans s JOIN era_ends e ON s.person_id = e.person_id AND s.concept = e.concept AND e.ends >= s.starts
  GROUP BY 1, 2, 3
) closed GROUP BY person_id, concept, ends;

-- The distribution of weight, by age and sex.
SELECT gender_source_value, (EXTRACT(YEAR FROM measurement_date) - year_of_birth)::int / 20 * 20 AS age, COUNT(*),
  AVG(value_as_number), STDDEV(value_as_number), PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY value_as_number),
  PERCENTILE_DISC(0.9) WITHIN GROUP (ORDER BY value_as_number), MODE() WITHIN GROUP (ORDER BY person_id)
FROM measurement JOIN person USING (person_id) WHERE measurement_concept_id = 3025315
GROUP BY CUBE (1, 2);

-- The age at each patient's first condition, by sex, with percentiles from running totals.
WITH raw AS (
  SELECT p.person_id, gender_concept_id AS sex, MIN(EXTRACT(YEAR FROM condition_start_date)) - year_of_birth AS age
  FROM person p JOIN condition_occurrence c ON c.person_id = p.person_id
  GROUP BY p.person_id, gender_concept_id, year_of_birth
), overall AS (
  SELECT sex, CAST(AVG(1.0 * age) AS FLOAT) AS mean, CAST(STDDEV(age) AS FLOAT) AS spread, COUNT(*) AS total FROM raw GROUP BY sex
), counted AS (
  SELECT sex, age, COUNT(*) AS total, ROW_NUMBER() OVER (PARTITION BY sex ORDER BY age) AS place FROM raw GROUP BY sex, age
), running AS (
  SELECT s.sex, s.age, SUM(p.total) AS so_far FROM counted s JOIN counted p ON s.sex = p.sex AND p.place <= s.place GROUP BY s.sex, s.age
)
SELECT 406 AS analysis, CAST(o.sex AS VARCHAR(255)), CAST(NULL AS VARCHAR(255)), o.total, o.mean, o.spread,
  MIN(CASE WHEN so_far >= .50 * o.total THEN age END) AS median, MIN(CASE WHEN so_far >= .90 * o.total THEN age END) AS p90
FROM running r JOIN overall o ON r.sex = o.sex GROUP BY o.sex, o.total, o.mean, o.spread;

-- The patients under observation in each year, from their first visit to their last.
SELECT year, COUNT(*), SUM(COUNT(*)) OVER (ORDER BY year RANGE 4 PRECEDING)
FROM (SELECT MIN(visit_start_date) AS first, MAX(visit_end_date) AS last FROM visit_occurrence GROUP BY person_id) spans,
  generate_series(EXTRACT(YEAR FROM first)::int, EXTRACT(YEAR FROM last)::int) AS year
GROUP BY year;

-- Each patient's conditions, in a line, and the last weight before each.
SELECT person_id, STRING_AGG(DISTINCT concept_name, ', ' ORDER BY concept_name), MAX(weight.value_as_number)
FROM condition_occurrence c JOIN concept ON concept_id = condition_concept_id
  LEFT JOIN LATERAL (
    SELECT value_as_number FROM measurement m
    WHERE m.person_id = c.person_id AND measurement_concept_id = 3025315 AND measurement_date <= condition_start_date
    ORDER BY measurement_date DESC, measurement_id DESC LIMIT 1
  ) weight ON true
GROUP BY person_id
