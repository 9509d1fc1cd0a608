import { readSettings } from '@gearbox/platform';
import { environmentModels } from './environment-models';

test("a model's address that lacks its scheme is named at start-up", () => {
  process.env.OPENAI_BASE_URL = 'localhost:11434/v1';
  expect(() => environmentModels(readSettings({ GEARBOX_MODEL: 'openai/m' }))).toThrow('OPENAI_BASE_URL is not valid');
});
